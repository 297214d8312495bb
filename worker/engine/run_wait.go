package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/worker"
)

// UntilWoken is the snooze of a task that waits for runs.
func UntilWoken() error { return worker.Snooze(24 * time.Hour) }

// WakeAfter has a task's snooze end as soon as any of the runs has. Cancelling the task cancels them too.
func (tx *Tx) WakeAfter(ctx context.Context, taskID string, runIDs []string) error {
	_, err := tx.ExecContext(ctx, `insert into sluice.task_wait (task_id, run_id) select ?, unnest(?::text[]) on conflict do nothing`,
		taskID, array(runIDs))
	return err
}

// wakeRunWaiters makes due the tasks whose wait is over. It is polled, and not part of a run's end: that could come while the
// task still runs, and would lock the two runs in the opposite order to a cancel.
func (e *Engine) wakeRunWaiters(ctx context.Context) error {
	_, err := e.DB.ExecContext(ctx, `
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

// cancelAwaited comes after the tasks have been flagged, when they can start no more runs.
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

// makeDue ends the waits that no time ends: for a lane, and for other runs.
func (e *Engine) makeDue(ctx context.Context) error {
	var lanes, waits bool
	err := e.DB.NewRaw(`select exists (select from sluice.run where status = 'queued'), exists (select from sluice.task_wait)`).Scan(ctx, &lanes, &waits)
	if err == nil && lanes {
		err = e.startQueued(ctx)
	}
	if err == nil && waits {
		err = e.wakeRunWaiters(ctx)
	}
	return err
}
