package archive

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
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
