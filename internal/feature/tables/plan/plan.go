// Package plan decides which of a repository's archives to fetch: for the kind Plan, and for a one-off sync.
//
// It compares the listing with the table archive, and keeps no cursor. So a day that is filled in later, a late part and a
// changed file need no special case: each is a file that has not merged yet.
package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Task is the type of a plan's first task.
const Task = worker.Type[Args](handlers.DataDownloadPlan)

const maxIgnoredLogged = 10

// Service starts syncs, and handles the tasks that list a repository or a catalogue.
type Service struct {
	DB        *bun.DB
	Engine    *engine.Engine
	Sources   *source.Opener
	Archives  *archive.Service
	Resources *resource.Store
}

// Args say what to sync.
type Args struct {
	Source source.Spec   `json:"source"`
	Origin source.Origin `json:"origin"`
	// Types, From and To select files by their paths. An empty field matches all.
	Types []string    `json:"types,omitempty"`
	From  timing.Date `json:"from,omitempty"`
	To    timing.Date `json:"to,omitempty"`
	// FromByType takes the place of From for some types.
	FromByType map[string]timing.Date `json:"from_by_type,omitempty"`
	// Force reads files again although they have not changed, or have been retracted.
	Force bool `json:"force,omitempty"`
	// KeepRetracted makes Force skip the retracted files. It is set when an operator, not an admin, forces a run.
	KeepRetracted bool `json:"keep_retracted,omitempty"`
	// DryRun only counts and logs the files that would be read.
	DryRun bool `json:"dry_run,omitempty"`
	archive.Options

	// Listing, Stored and Listed are set where the source is a folder that only the command could see.
	Listing *source.Listing   `json:"listing,omitempty"`
	Stored  map[string]string `json:"stored,omitempty"` // file ids by path
	Listed  time.Time         `json:"listed,omitzero"`  // by the database's clock
}

func (a Args) revives() bool { return a.Force && !a.KeepRetracted }

func (a Args) checkDays() error {
	if a.To != "" && a.From > a.To {
		return fault.Usage.New("the first day, %s, is after the last, %s", a.From, a.To)
	}
	return nil
}

func (a Args) runRequest() engine.RunRequest {
	return engine.RunRequest{
		Lane:  archive.Lane(a.Origin, ""),
		Tasks: []worker.Request{Task.Request(a, worker.WithSummary(string(a.Origin)))},
	}
}

// Plan lists the source, and spawns a download for each file that has not merged yet.
func (s *Service) Plan(ctx context.Context, task worker.Task, args Args) error {
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return err
	}
	if args.Listing == nil {
		listing, err := s.Sources.Open(args.Source).List(ctx)
		if err != nil {
			return err
		}
		args.Listing = &listing
	}
	ignored := args.Listing.Ignored
	for _, path := range ignored[:min(len(ignored), maxIgnoredLogged)] {
		task.Log().WarnContext(ctx, "ignored "+path+": archives are named like 2025/03-01/job.zip or job_1.zip")
	}
	return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
		if err := args.refuseStaleListing(ctx, tx, task.ID()); err != nil {
			return err
		}
		picked, err := args.selectFiles(ctx, tx)
		if err != nil {
			return err
		}
		for name := range (archive.Counts{}).Counters() {
			tx.Count(name, 0) // so that a run with nothing to do shows its counts too
		}
		tx.Count("files", 0)
		tx.Count("listed", int64(picked.listed))
		tx.Count("ignored", int64(len(ignored)))
		tx.Count("merged_before", int64(picked.listed-picked.knownBad-picked.retracted-len(picked.entries)))
		tx.Count("known_bad", int64(picked.knownBad))
		if picked.retracted > 0 {
			tx.Count("retracted", int64(picked.retracted))
		}
		if args.DryRun {
			for _, entry := range picked.entries {
				task.Log().InfoContext(ctx, "would read "+entry.Path)
			}
			tx.Count("would_read", int64(len(picked.entries)))
			return nil
		}
		return args.spawn(ctx, tx, picked.entries)
	})
}

// fileToRead is a file to download, with the generation that its download will start.
type fileToRead struct {
	source.Entry
	generation int
	changed    bool // it replaces other bytes
	read       cells.ReadOptions
}

type selection struct {
	entries   []fileToRead
	listed    int // within the types and the days
	knownBad  int // not read again, since they have not changed since they failed
	retracted int
}

func (a Args) selectFiles(ctx context.Context, db bun.IDB) (selection, error) {
	var archives []archive.Archive
	err := db.NewSelect().Model(&archives).
		Column("uri", "fingerprint", "state", "rejected", "generation", "timezone", "encoding", "sheet", "dates", "decimal_mark").
		Where("origin = ?", a.Origin).Scan(ctx)
	if err != nil {
		return selection{}, err
	}
	known := make(map[string]archive.Archive, len(archives))
	for _, last := range archives {
		known[last.URI] = last
	}
	var picked selection
	for _, entry := range a.Listing.Entries {
		name, _ := source.ParseName(entry.Path) // a listing holds only archives
		day, t := timing.Date(name.Day), a.Source.TypeOf(entry.Path)
		if day < cmp.Or(a.FromByType[t.Name], a.From) || day > cmp.Or(a.To, day) || len(a.Types) > 0 && !slices.Contains(a.Types, t.Name) {
			continue
		}
		picked.listed++
		last, seen := known[a.Origin.URI(entry.Path)]
		read := a.ReadOptions
		if last.Fingerprint == entry.Fingerprint && !a.Force { // so that the next sync does not undo a `merge --dates`
			read = read.Or(archive.ReadOptionsOf(&last))
		}
		switch {
		case last.State.IsRetracted() && !a.revives():
			picked.retracted++
		case a.Force, !seen, last.Fingerprint != entry.Fingerprint,
			last.Timezone != string(cmp.Or(a.Timezone, zone.Archives)), read != archive.ReadOptionsOf(&last),
			last.State == archive.Merging, // its run failed or was cancelled, since only a dry run overlaps another of its origin
			last.State == archive.Refused && last.Rejected <= int64(a.MaxRejected):
			picked.entries = append(picked.entries, fileToRead{entry, last.Generation + 1, seen && last.Fingerprint != entry.Fingerprint, read})
		case last.State != archive.Merged:
			picked.knownBad++
		}
	}
	return picked, nil
}

func (a Args) spawn(ctx context.Context, tx worker.Tx, entries []fileToRead) error {
	location, err := a.Timezone.Load()
	if err != nil {
		return err
	}
	byType := map[*record.Type][]archive.Download{}
	for _, entry := range entries {
		name, _ := source.ParseName(entry.Path)
		day, err := time.Parse(time.DateOnly, name.Day)
		if err != nil {
			return err
		}
		t, options := a.Source.TypeOf(entry.Path), a.Options
		options.ReadOptions = entry.read
		byType[t] = append(byType[t], archive.Download{
			URI: a.Origin.URI(entry.Path), Origin: a.Origin, Name: entry.Path, Published: zone.At(day, location),
			Options: options, FileID: a.Stored[entry.Path], Source: a.Source, Fingerprint: entry.Fingerprint,
			Generation: entry.generation, Revives: a.revives(),
		})
	}
	var all []worker.Request
	for _, t := range record.Types() {
		requests, err := archive.DownloadRequests(ctx, tx, t, byType[t]...)
		if err != nil {
			return err
		}
		all = append(all, requests...)
	}
	// Sorting by day mixes the types, which have a lock each and so merge in parallel. The newest day goes first: most of its rows
	// outrank the older ones, which then rewrite no main row.
	slices.SortFunc(all, func(a, b worker.Request) int { return cmp.Compare(b.Summary, a.Summary) })
	tx.Spawn(all...)
	return nil
}
