package engine

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// CancelRun cancels every task of a run that has not ended, and returns how many those were.
func (tx *Tx) CancelRun(ctx context.Context, runID string) (int, error) {
	_, err := tx.ExecContext(ctx, `update sluice.run set cancel_requested = true where id = ? and end_datetime is null`, runID)
	if err != nil {
		return 0, err
	}
	return tx.cancel(ctx, runID, tx.NewRaw(`select id from sluice.task where run_id = ?`, runID))
}

// CancelTask cancels a task and its descendants, and returns how many of them had not ended.
func (tx *Tx) CancelTask(ctx context.Context, task *models.Task) (int, error) {
	if err := tx.lockRunOf(ctx, task.ID); err != nil {
		return 0, err
	}
	return tx.cancel(ctx, task.RunID, tx.NewRaw(`
		with recursive family as (
			select id from sluice.task where id = ? union all select task.id from sluice.task join family on task.parent_id = family.id)
		select id from family`, task.ID))
}

// cancel ends the waiting tasks in scope, and flags the running ones, which can then commit only through Record. It repeats until
// it finds no task, because a task may have spawned children just before it was flagged.
func (tx *Tx) cancel(ctx context.Context, runID string, scope *bun.RawQuery) (int, error) {
	var by runDelta
	for total := 0; ; {
		var found, flagged int
		var ended models.Counters // by type
		var stale []staleMessages
		err := tx.NewRaw(`
			with open as (select id from sluice.task where id in (?0) and status in (?1) and not cancel_requested),
			flagged as (
				update sluice.task set cancel_requested = true, dispatch_datetime = null, update_datetime = now(),
					status = case status when 'RUNNING' then status else 'CANCEL' end
				where id in (select id from open) and status in (?1) and not cancel_requested
				returning id, type, status, queue, priority, dispatch),
			ended as (select type, count(*) from flagged where status = 'CANCEL' group by type),
			stale as (
				select queue, priority, count(*), case when count(*) <= ?2 then array_agg(`+messageID+`) end as ids
				from flagged where status = 'CANCEL' and dispatch > 0 group by queue, priority)
			select (select count(*) from open), (select count(*) from flagged), (select json_object_agg(type, count) from ended),
				(select json_agg(stale) from stale)`,
			scope, bun.List(models.Cancel.Before()), maxRemovedByID).Scan(ctx, &found, &flagged, &ended, &stale)
		if err != nil {
			return 0, err
		}
		if found == 0 {
			awaited, err := tx.cancelAwaited(ctx)
			if err != nil {
				return 0, err
			}
			tx.addToRun(runID, by)
			return total + awaited, tx.flush(ctx)
		}
		total += flagged
		tx.stale = append(tx.stale, stale...)
		for taskType, n := range ended {
			by.tasks.Cancelled += int(n)
			tx.cancelled[taskType] += n
		}
	}
}
