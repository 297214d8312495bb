package archive

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// The tasks of a retraction. The first stops the downloads and merges under a prefix, and the second removes one URI's rows.
const (
	RetractPlanTask = worker.Type[Retraction](handlers.DataRetractPlan)
	RetractTask     = worker.Type[Removal](handlers.DataRetract)
)

// Retraction names the sources to take out.
type Retraction struct {
	Prefix string `json:"prefix"`
}

// Removal names the source rows of one URI.
type Removal struct {
	URI  string `json:"uri"`
	Type string `json:"type"`
	// Generation is 0 for a URI without a file, such as that of an edit or an audience.
	Generation int `json:"generation"`
}

func (r Removal) request() worker.Request { return RetractTask.Request(r, worker.WithSummary(r.URI)) }

// retractionLock is an advisory lock that downloads share and a retraction takes exclusively. So each download either sees the
// retraction, or has written the row that the retraction will find.
const retractionLock = `hashtext('sluice retraction')`

const shareRetractionLock = `select pg_advisory_xact_lock_shared(` + retractionLock + `)`

// Retract starts a run that removes every source whose URI begins with prefix, including those that have yet to be read.
func (s *Service) Retract(ctx context.Context, actor access.Actor, prefix string) (*models.Run, error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	prefix, _, err := findSources(ctx, s.DB, prefix)
	if err != nil {
		return nil, err
	}
	var run *models.Run
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		run, err = tx.StartRun(ctx, engine.RunRequest{
			Resource: "retract/" + prefix, Trigger: models.Manual, Actor: actor.Name,
			// The priority puts it ahead of the pages that it is to stop.
			Tasks: []worker.Request{RetractPlanTask.Request(Retraction{prefix}, worker.WithSummary(prefix), worker.WithPriority(engine.MaxPriority))},
		})
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `insert into sluice.retraction (run_id, prefix) values (?, ?)`, run.ID, prefix); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "source.retract", prefix)
	})
	return run, err
}

// PlanRetraction ends the generation of each file, so that its queued pages write nothing, drops their bytes, and spawns
// the removals.
func PlanRetraction(ctx context.Context, task worker.Task, retraction Retraction) error {
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		_, err := tx.ExecContext(ctx, `
			select pg_advisory_xact_lock(`+retractionLock+`);
			select from sluice.archive where starts_with(uri, ?0) order by uri for update;
			delete from sluice.archive_page where starts_with(uri, ?0);
			delete from sluice.rejected_row where starts_with(uri, ?0)`, retraction.Prefix)
		if err != nil {
			return err
		}
		var removals []Removal
		err = tx.NewRaw(`
			update sluice.archive set state = 'retracting', generation = generation + 1, replaces = replaces or pages_merged > 0, update_datetime = now(),
				(pages, pages_merged, read, inserted, updated, unchanged, duplicate, rejected, error, warning, ignored_headers)
					= (0, 0, 0, 0, 0, 0, 0, 0, null, null, null)
			where starts_with(uri, ?) and state <> 'retracted' returning uri, type, generation`, retraction.Prefix).Scan(ctx, &removals)
		if err != nil {
			return err
		}
		tx.Count("files", int64(len(removals)))
		for _, t := range record.Types() {
			var others []Removal
			err := tx.NewRaw(`select uri, ?0 as type from (select uri from ?1 where starts_with(uri, ?2) except select uri from sluice.archive) other`,
				t.Name, bun.Ident(t.SourceTable()), retraction.Prefix).Scan(ctx, &others)
			if err != nil {
				return err
			}
			removals = append(removals, others...)
		}
		for _, removal := range removals {
			tx.Spawn(removal.request())
		}
		return dropRetracted(ctx, tx, retraction.Prefix)
	})
}

// Remove deletes one page of a URI's source rows, and spawns itself again while there may be more.
func Remove(ctx context.Context, task worker.Task, removal Removal) error {
	t, err := record.Named(removal.Type)
	if err != nil {
		return worker.Permanent(err)
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		var removed int
		err := tx.Pgx(func(conn *pgx.Conn) (err error) {
			if removal.Generation > 0 {
				err = conn.QueryRow(ctx, `select from sluice.archive where uri = $1 and generation = $2 for key share`, removal.URI, removal.Generation).Scan()
			}
			if err == nil {
				removed, err = merge.RemoveBatch(ctx, conn, t, removal.URI, DefaultPageSize)
			}
			if err == nil && removed < DefaultPageSize {
				err = merge.DeleteSourceDetail(ctx, conn, removal.URI)
			}
			return err
		})
		if errors.Is(err, pgx.ErrNoRows) {
			task.Log().InfoContext(ctx, "the file has been read or retracted again since, so this task removes nothing")
			return nil
		}
		if err != nil {
			return err
		}
		if tx.Count("removed", int64(removed)); removed == DefaultPageSize {
			tx.Spawn(removal.request())
			return nil
		}
		_, err = tx.ExecContext(ctx, `update sluice.archive set state = 'retracted', replaces = false, update_datetime = now() where uri = ?`, removal.URI)
		return err
	})
}

// Impact is what a retraction would take out.
type Impact struct {
	Prefix       string   `json:"prefix"`
	Contributors []string `json:"contributors"`
	Files        int64    `json:"files"`
	// Pending counts the syncs and downloads that have not ended, and would read nothing under the prefix.
	Pending int64        `json:"pending"`
	Tables  []TableShare `json:"tables"`
}

// TableShare is the part of one table that comes from the sources to retract.
type TableShare struct {
	Table      string `json:"table"`
	SourceRows int64  `json:"source_rows"`
	// Recomputed and Removed count keys: those that other sources have too, and those that none has.
	Recomputed int64 `json:"recomputed"`
	Removed    int64 `json:"removed"`
}

// Impact finds what retracting a prefix would do.
func (s *Service) Impact(ctx context.Context, actor access.Actor, prefix string) (*Impact, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	db := s.DB
	prefix, pending, err := findSources(ctx, db, prefix)
	if err != nil {
		return nil, err
	}
	impact, users := &Impact{Prefix: prefix, Pending: int64(len(pending))}, pending
	if err := db.NewRaw(`select count(*) from sluice.archive where starts_with(uri, ?) and state <> 'retracted'`, prefix).Scan(ctx, &impact.Files); err != nil {
		return nil, err
	}
	for _, t := range record.Types() {
		share, more, err := tableShare(ctx, db, t, prefix)
		if err != nil {
			return nil, err
		}
		impact.Tables, users = append(impact.Tables, share), append(users, more...)
	}
	impact.Contributors = []string{}
	for _, user := range users {
		impact.Contributors = append(impact.Contributors, record.Contributor(user))
	}
	slices.Sort(impact.Contributors)
	impact.Contributors = slices.Compact(impact.Contributors)
	return impact, nil
}

// findSources returns a prefix as it is stored, and the URIs under it that tasks have yet to read. It refuses one that matches
// nothing.
func findSources(ctx context.Context, db bun.IDB, typed string) (prefix string, pending []string, err error) {
	if err := migrations.JobTables.Require(ctx, db); err != nil {
		return "", nil, err
	}
	if !strings.HasPrefix(typed, scheme) || typed == scheme || typed != connect.Text(typed) {
		return "", nil, fault.Usage.New("give a URI or its start, such as data://alpha@ for all of one contributor: `sluice file list` shows them")
	}
	prefix = escapeURI(typed)
	if pending, err = findPending(ctx, db, prefix); err != nil || len(pending) > 0 {
		return prefix, pending, err
	}
	tables := []string{"sluice.archive"}
	for _, t := range record.Types() {
		tables = append(tables, t.SourceTable()) // an edit has no file
	}
	for _, table := range tables {
		if found, err := db.NewSelect().Table(table).Where("starts_with(uri, ?)", prefix).Exists(ctx); err != nil || found {
			return prefix, nil, err
		}
	}
	return "", nil, fault.NotFound.New("no source's URI begins with %s: `sluice file list` shows them", prefix)
}

// findPending returns the URIs of the unfinished downloads and syncs that may read something under a prefix.
func findPending(ctx context.Context, db bun.IDB, prefix string) (uris []string, err error) {
	types := append(downloadTasks(), handlers.DataDownloadPlan)
	var open []struct{ URI, Origin string }
	err = db.NewRaw(`
		select coalesce(args ->> 'uri', '') as uri, coalesce(args ->> 'origin', '') as origin from sluice.task
		where status in ('READY', 'RUNNING', 'ERROR') and type in (?)`, bun.List(types)).Scan(ctx, &open)
	for _, task := range open {
		uri, isSync := task.URI, task.URI == ""
		if isSync {
			uri = source.Origin(task.Origin).URI("")
		}
		if strings.HasPrefix(uri, prefix) || isSync && strings.HasPrefix(prefix, uri) {
			uris = append(uris, uri)
		}
	}
	return uris, err
}

func tableShare(ctx context.Context, db bun.IDB, t *record.Type, prefix string) (share TableShare, users []string, err error) {
	share.Table = t.Name
	table, key := bun.Ident(t.SourceTable()), bun.Ident(t.Key)
	err = db.NewRaw(`
		select coalesce(sum(rows), 0), count(*) filter (where shared), count(*) filter (where not shared)
		from (select ?1 as key, count(*) as rows from ?0 where starts_with(uri, ?2) group by ?1) touched,
			lateral (select exists (select from ?0 where ?1 = key and not starts_with(uri, ?2)) as shared offset 0) others`,
		table, key, prefix).Scan(ctx, &share.SourceRows, &share.Recomputed, &share.Removed)
	if err == nil && share.SourceRows > 0 {
		err = db.NewRaw(`select distinct split_part(uri, '@', 1) from ? where starts_with(uri, ?)`, table, prefix).Scan(ctx, &users)
	}
	return share, users, err
}
