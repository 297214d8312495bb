package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// runDelta is what one transaction adds to a run's counts.
type runDelta struct {
	tasks    models.Tally
	counters models.Counters
	// worked is set by a task that did work itself, rather than only spawning other tasks. It makes a run with failures partial,
	// not failed.
	worked bool
}

func (a *runDelta) count(status models.Status, outcome models.Outcome) {
	switch {
	case status == models.Cancel:
		a.tasks.Cancelled++
	case outcome == models.OK:
		a.tasks.OK++
	case outcome == models.Partial:
		a.tasks.Partial++
	case outcome == models.Failed:
		a.tasks.Failed++
	}
}

// addToRun defers a statement that adds to a run's counts. If no task is then open, flush ends the run. The lock on the run's row
// makes sure that only one transaction does so.
func (tx *Tx) addToRun(id string, by runDelta) {
	if id == "" || by.tasks == (models.Tally{}) && len(by.counters) == 0 {
		return
	}
	tx.atEnd(`
		update sluice.run set tasks_total = tasks_total + $2, tasks_ok = tasks_ok + $3, tasks_partial = tasks_partial + $4,
			tasks_failed = tasks_failed + $5, tasks_cancelled = tasks_cancelled + $6,
			worked = worked or $7, counters = sluice.add_counters(counters, $8::text::jsonb)
		where id = $1 returning end_datetime is null and tasks_total = tasks_ok + tasks_partial + tasks_failed + tasks_cancelled`,
		id, by.tasks.Total, by.tasks.OK, by.tasks.Partial, by.tasks.Failed, by.tasks.Cancelled, by.worked, jsonOf(by.counters),
	).Query(func(rows pgx.Rows) error {
		over, err := pgx.CollectRows(rows, pgx.RowTo[bool])
		if slices.Contains(over, true) {
			tx.completedRun = id
		}
		return err
	})
}

// endRun gives a run its final status. It runs after planByKey, whose settings therefore apply to Config.RunEnded too.
func (tx *Tx) endRun(ctx context.Context, id string) error {
	run := &models.Run{ID: id}
	if err := tx.NewSelect().Model(run).WherePK().Scan(ctx); err != nil {
		return err
	}
	run.Status = run.Verdict()
	err := tx.Tx.Tx.QueryRowContext(ctx, `update sluice.run set status = $2, end_datetime = clock_timestamp() where id = $1 returning end_datetime`,
		connect.Prepared, id, run.Status).Scan(&run.Ended)
	if err != nil {
		return err
	}
	return tx.runEnded(ctx, run)
}

func (tx *Tx) runEnded(ctx context.Context, run *models.Run) error {
	for _, then := range tx.engine.runEnded {
		if err := then(ctx, tx, run); err != nil {
			return fmt.Errorf("end the run: %w", err)
		}
	}
	return nil
}

// lockRunOf locks a task's run, which must be done before the task's own row is locked.
func (tx *Tx) lockRunOf(ctx context.Context, taskID string) error {
	_, err := tx.ExecContext(ctx, `select from sluice.run where id = (select run_id from sluice.task where id = ?) for no key update`, taskID)
	return err
}
