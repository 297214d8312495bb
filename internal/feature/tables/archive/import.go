package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Import asks for one file to be merged.
type Import struct {
	Name    string
	Content spool.File
	// Type may be nil if the file's headers identify it.
	Type *record.Type
	// Contributor is the user in its URI.
	Contributor string
	Options
}

// Import stores a file and starts the run that merges it. The same bytes from the same contributor have the same URI,
// and each further sheet of a workbook has one below that, so that importing it does not replace another sheet's rows.
func (s *Service) Import(ctx context.Context, actor access.Actor, request Import) (*models.Run, error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return nil, err
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	name := connect.Text(path.Base(request.Name))
	timezone, err := installation.Timezone(ctx, s.DB, cmp.Or(request.Timezone, s.Timezone))
	if err != nil {
		return nil, err
	}
	request.Timezone = timezone
	t, position, err := request.inspect(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var below string
	if position > 0 {
		below = fmt.Sprintf("/sheet/%d/", position) // the last slash keeps the URI of sheet 2 from being a prefix of sheet 20's
	}
	prefix := record.URI(request.Contributor, "system", "/")
	if strings.TrimSpace(request.Contributor) == "" || len(prefix)+2*sha256.Size+len(below) > record.MaxURIBytes {
		return nil, fault.Usage.New("the user's name is empty or too long")
	}
	id, err := contentID(request.Content)
	if err != nil {
		return nil, err
	}
	download := Download{URI: prefix + id + below, Name: name, FileID: id, Options: request.Options}
	var (
		state State
		last  cells.ReadOptions
	)
	err = s.DB.NewRaw(`
		select now(), coalesce(own.state, whole.state, ''), coalesce(own.dates, ''), coalesce(own.decimal_mark, '')
		from (select) one left join sluice.archive own on own.uri = ? left join sluice.archive whole on whole.uri = ?`, download.URI, prefix+id).
		Scan(ctx, &download.Uploaded, &state, &last.Dates, &last.Decimal)
	if err = cmp.Or(err, refuseRetracted(actor, download.URI, state)); err != nil { // a retracted file's other sheets are retracted too
		return nil, err
	}
	download.ReadOptions = download.Or(last) // otherwise rows that needed those options would be rejected this time
	if _, err := s.Store(ctx, name, request.Content); err != nil {
		return nil, err
	}
	return s.startRun(ctx, actor, "import/"+name, t, download)
}

func refuseRetracted(actor access.Actor, uri string, state State) error {
	if state.IsRetracted() && actor.Role < access.Admin {
		return fault.Forbidden.New("%s has been retracted, and only an admin may bring it back", uri)
	}
	return nil
}

// inspect returns the file's type, and the position of its sheet unless that is the default sheet.
func (i Import) inspect(name string) (t *record.Type, position int, err error) {
	if i.Type != nil && i.Sheet == "" {
		return i.Type, 0, nil
	}
	rows, header, _, err := openSheet(i.Content, name, i.ReadOptions)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	if t = i.Type; t == nil {
		t, err = record.Detect(header)
	}
	return t, rows.SheetPosition(), err
}

// Changes are the options that a merge of a stored file overrides. The others stay as they were.
type Changes struct {
	MaxRejected *int
	cells.ReadOptions
}

// Merge starts a run that reads a stored file again, with its last options and the changes, which may be nil. ref is a URI, a
// file's id, or the start of an id.
func (s *Service) Merge(ctx context.Context, actor access.Actor, ref string, changes *Changes) (*models.Run, error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	archive, err := s.findArchive(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := refuseRetracted(actor, archive.URI, archive.State); err != nil {
		return nil, err
	}
	t, err := record.Named(archive.Type)
	if err != nil {
		return nil, err
	}
	changes = cmp.Or(changes, &Changes{})
	download := Download{
		URI: archive.URI, Origin: source.Origin(archive.Origin), FileID: archive.FileID, Published: archive.Published,
		Generation: archive.Generation + 1, Name: archive.Name,
		Options: Options{zone.Name(archive.Timezone), archive.PageSize, archive.MaxRejected, changes.Or(ReadOptionsOf(archive))},
	}
	if changes.MaxRejected != nil {
		download.MaxRejected = *changes.MaxRejected
	}
	if err := download.Check(); err != nil {
		return nil, err
	}
	return s.startRun(ctx, actor, "merge/"+download.Name, t, download)
}

func (s *Service) findArchive(ctx context.Context, ref string) (*Archive, error) {
	var found []*Archive
	err := s.DB.NewSelect().Model(&found).
		Where("uri = ?0 or length(?0) >= ?1 and starts_with(file_id, ?0)", escapeURI(ref), minIDPrefixLength).Order("uri").Limit(2).Scan(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fault.NotFound.New("no file has the URI or id %s: `sluice file list` shows them", ref)
	case len(found) > 1:
		return nil, fault.Conflict.New("%s is the id of more than one URI (%s, %s): name the URI", ref, found[0].URI, found[1].URI)
	}
	return found[0], nil
}

func (s *Service) startRun(ctx context.Context, actor access.Actor, resource string, t *record.Type, download Download) (*models.Run, error) {
	var run *models.Run
	download.Revives = actor.Role >= access.Admin
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		requests, err := DownloadRequests(ctx, tx, t, download)
		if err != nil {
			return err
		}
		run, err = tx.StartRun(ctx, engine.RunRequest{
			Resource: resource, Lane: Lane(download.Origin, download.URI), Trigger: models.Manual, Actor: actor.Name, Tasks: requests,
		})
		if err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "run.start", run.ID)
	})
	return run, err
}
