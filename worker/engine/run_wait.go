package engine

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/worker"
)

// UntilWoken returns the snooze of a task that has called WakeAfter.
func UntilWoken() error { return worker.Snooze(24 * time.Hour) }

// WakeAfter makes a task's snooze end as soon as any of the runs has ended. Cancelling the task cancels the runs too.
func (tx *Tx) WakeAfter(ctx context.Context, taskID string, runIDs []string) error {
	_, err := tx.ExecContext(ctx, `insert into sluice.task_wait (task_id, run_id) select ?, unnest(?::text[]) on conflict do nothing`,
		taskID, array(runIDs))
	return err
}

// wakeRunWaiters makes due the tasks whose awaited run has ended. It is polled, rather than part of the run's end, for two
// reasons. The run could end while the task is still running, and the two runs would be locked in the opposite order to a
// cancel's.
func (e *Engine) wakeRunWaiters(ctx context.Context) error {
	_, err := e.db.ExecContext(ctx, `
		with over as (
			delete from sluice.task_wait where ctid = any (array(
				select ctid from sluice.task_wait
				where not exists (select from sluice.run where id = task_wait.run_id and end_datetime is null)
					and not exists (select from sluice.task where id = task_id and status = 'RUNNING')
				for update skip locked))
			returning task_id)
		update sluice.task set due_datetime = least(due_datetime, now())
		where id = any (array(select task_id from over)) and status = 'READY' and due_datetime is not null`)
	return err
}

// cancelAwaited cancels the runs that cancelled tasks wait for. It is called after the tasks have been flagged, when they can
// start no more runs.
func (tx *Tx) cancelAwaited(ctx context.Context) (tasks int, err error) {
	var runs []string
	err = tx.NewRaw(`
		select id from sluice.run where not cancel_requested and end_datetime is null and id = any (array(
			select run_id from sluice.task_wait where (select cancel_requested from sluice.task where id = task_id)))
		order by id`).Scan(ctx, &runs)
	for _, id := range runs {
		cancelled, err := tx.CancelRun(ctx, id)
		if err != nil {
			return 0, err
		}
		tasks += cancelled
	}
	return tasks, err
}

// makeDue makes due the tasks that wait for an event rather than a time: for their lane to be free, or for another run to end.
func (e *Engine) makeDue(ctx context.Context) error {
	var lanes, waits bool
	err := e.db.NewRaw(`select exists (select from sluice.run where status = 'queued'), exists (select from sluice.task_wait)`).Scan(ctx, &lanes, &waits)
	if err == nil && lanes {
		err = e.startQueued(ctx)
	}
	if err == nil && waits {
		err = e.wakeRunWaiters(ctx)
	}
	return err
}

// startQueued starts the oldest queued run of each lane that has no running run.
func (e *Engine) startQueued(ctx context.Context) error {
	_, err := e.db.ExecContext(ctx, `
		with started as (
			update sluice.run set status = 'running' where id in (
				select id from sluice.run where status = 'queued' and id in (
					select distinct on (lane) id from sluice.run queued
					where status = 'queued' and not exists (select from sluice.run where lane = queued.lane and status = 'running')
					order by lane, create_datetime)
				for no key update skip locked)
			returning id)
		update sluice.task set due_datetime = now() where run_id = any (array(select id from started)) and status = 'READY'`)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == pgerrcode.UniqueViolation {
		return nil // another run took the lane first
	}
	return err
}
