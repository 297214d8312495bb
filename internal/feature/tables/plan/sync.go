package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

const maxConcurrentStores = 3

// Sync starts a run that syncs a repository once. A folder's new files are stored first, so that any worker can do
// the rest. It is for admins, since it names a server and a secret.
func (s *Service) Sync(ctx context.Context, actor access.Actor, args Args) (*models.Run, error) {
	if err := actor.Require(access.Admin); err != nil {
		return nil, err
	}
	if err := migrations.JobTables.Require(ctx, s.DB); err != nil {
		return nil, err
	}
	named := args.Origin != ""
	if err := args.normalize(); err != nil {
		return nil, err
	}
	if !source.IsRemote(args.Source.Location) {
		if err := s.storeFolder(ctx, &args, named); err != nil {
			return nil, err
		}
	}
	request := args.runRequest()
	request.Resource, request.Trigger, request.Actor = "sync/"+string(args.Origin), models.Manual, actor.Name
	var run *models.Run
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		if run, err = tx.StartRun(ctx, request); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, "run.start", run.ID)
	})
	return run, err
}

func (a *Args) normalize() (err error) {
	if a.Source.Location, err = source.Locate(a.Source.Location, ""); err == nil && a.Origin == "" {
		a.Origin, err = source.OriginOf(a.Source.Location)
	}
	if err != nil {
		return fault.Usage.New("%w", err)
	}
	a.Timezone = cmp.Or(a.Timezone, zone.Archives)
	a.Types = slices.Clone(a.Types) // the caller's stay as they are
	for i, name := range a.Types {
		t, err := record.Named(name)
		if err != nil {
			return fault.Usage.New("%w", err)
		}
		a.Types[i] = t.Name
	}
	return cmp.Or(a.checkDays(), a.Check())
}

// storeFolder lists a folder and stores the files that the sync will read. named says that the user gave the origin.
func (s *Service) storeFolder(ctx context.Context, args *Args, named bool) error {
	db := s.DB
	if err := db.NewRaw(`select now()`).Scan(ctx, &args.Listed); err != nil {
		return err
	}
	folder := s.Sources.Open(args.Source)
	listing, err := folder.List(ctx)
	if err != nil {
		return err
	}
	args.Listing, args.Stored = &listing, map[string]string{}
	picked, err := args.selectFiles(ctx, db)
	if err == nil && !named {
		err = args.refuseSharedOrigin(ctx, db, picked.entries)
	}
	if err != nil {
		return err
	}
	ids := make([]string, len(picked.entries))
	storing, ctx := errgroup.WithContext(ctx)
	storing.SetLimit(maxConcurrentStores)
	for i, entry := range picked.entries {
		storing.Go(func() error {
			content, err := folder.Read(ctx, entry.Entry)
			if errors.Is(err, spool.ErrDisk) {
				return err
			} else if err != nil {
				return nil //nolint:nilerr // its download will fail alone, and say why
			}
			ids[i], err = s.Archives.Store(ctx, entry.Path, content)
			return errors.Join(err, content.Close())
		})
	}
	if err := storing.Wait(); err != nil {
		return err
	}
	for i, entry := range picked.entries {
		args.Stored[entry.Path] = ids[i]
	}
	return nil
}

// refuseStaleListing keeps the retry of a folder's sync from bringing older bytes back, since a retry reuses the old listing. Runs
// of a lane go in order, so only a retry can find that a run created after the listing has gone before it.
func (a Args) refuseStaleListing(ctx context.Context, db bun.IDB, taskID string) error {
	if a.Listed.IsZero() {
		return nil
	}
	var overtaken bool
	err := db.NewRaw(`
		select exists (
			select from sluice.task join sluice.run mine on mine.id = run_id join sluice.run other using (lane)
			where task.id = ? and mine.trigger = 'retry' and other.trigger <> 'retry' and other.worked and other.create_datetime > ?)`,
		taskID, a.Listed).Scan(ctx, &overtaken)
	if err == nil && overtaken {
		return fault.Conflict.New("%s has been synced since this run listed it: sync it again, in place of a retry", a.Origin)
	}
	return err
}

// refuseSharedOrigin keeps a folder from replacing the rows of another folder with the same name, and so the same origin.
func (a Args) refuseSharedOrigin(ctx context.Context, db bun.IDB, entries []fileToRead) error {
	for _, entry := range entries {
		if !entry.changed {
			continue
		}
		var from []string
		err := db.NewRaw(`
			select config #>> '{source, location}' from sluice.task_data_download
			where config ->> 'origin' = ? and config -> 'source' is not null order by create_datetime desc limit 1`, a.Origin).Scan(ctx, &from)
		if err == nil && len(from) > 0 && from[0] != a.Source.Location {
			return fault.Conflict.New("%s was last synced from %s, and this folder would replace its %s: "+
				"give --as with an origin of its own or, if it is the same repository, --as %[1]s", a.Origin, from[0], entry.Path)
		}
		return err
	}
	return nil
}
