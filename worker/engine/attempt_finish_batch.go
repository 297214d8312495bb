package engine

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// plainFinish is the end of an attempt that has done its work, and has nothing to write.
var plainFinish = transition{result: models.AttemptFinished, status: models.Finished, outcome: models.OK}

// finishBatchSQL ends such attempts together, guarded by their tokens as any other end is. It waits for no task and no run,
// so the order of its locks does not matter. It leaves out the last tasks of a run, since more follows from their end.
const finishBatchSQL = `
	with given as (select * from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::int8[]) given (id, token, run_id, log, cost)),
	going as materialized (
		select run_id from (select run_id, count(*) from given where run_id <> '' group by run_id) ending, lateral (
			select tasks_total - tasks_ok - tasks_partial - tasks_failed - tasks_cancelled as open from sluice.run
			where id = run_id for no key update skip locked) run
		where open > count
	), held as materialized (
		select given.* from given, lateral (select token, cancel_requested from sluice.task where id = given.id for no key update skip locked) task
		where task.token = given.token and not cancel_requested and (run_id = '' or run_id = any (array(table going)))
	), attempts as (
		update sluice.task_attempt set end_datetime = clock_timestamp(), result = 'finished', log = coalesce(nullif(held.log, ''), task_attempt.log)
		from held where task_attempt.id = held.token
	), runs as (
		update sluice.run set tasks_ok = tasks_ok + count, worked = true
		from (select run_id, count(*) from held where run_id <> '' group by run_id) ended where id = run_id)
	update sluice.task set status = 'FINISHED', outcome = 'ok', error_reason = null, token = null, interruptions = 0,
		update_datetime = clock_timestamp(), cost_time = least(coalesce(cost_time, 0)::int8 + cost, 2147483647)
	from held where task.id = held.id returning held.token`

// finishInBatch reports whether a batch has ended the attempt. Its slot is free meanwhile, as its handler has returned.
func (a *attempt) finishInBatch(ctx context.Context) bool {
	a.committing.Lock()
	defer a.committing.Unlock()
	// A suspect keeps its slots until its end has committed, or it would be blamed if the next task killed the worker.
	if ctx.Err() != nil || a.inDoubt || a.task.Interruptions >= suspectInterruptions {
		return false
	}
	a.releaseSlots()
	if a.runner.ends.add(a); a.finished.Load() {
		a.runner.report(ctx, a.task, plainFinish, time.Since(a.started))
	}
	return a.finished.Load()
}

// finishAll marks those attempts as finished that it has ended.
func (r *runner) finishAll(ctx context.Context, attempts []*attempt) error {
	ctx, cancel := context.WithTimeout(ctx, r.Lease) // a cut connection may never answer
	defer cancel()
	var (
		ids, tokens, runs, logs []string
		costs                   []int64
	)
	for _, a := range attempts {
		ids, tokens, runs = append(ids, a.task.ID), append(tokens, a.task.Token), append(runs, a.task.RunID)
		logs, costs = append(logs, connect.Text(r.Redact(a.logLines.text()))), append(costs, time.Since(a.started).Milliseconds())
	}
	ended := make(map[string]bool, len(attempts))
	err := r.queryByKey(ctx, finishBatchSQL, []any{ids, tokens, runs, logs, costs}, func(row pgx.Rows) error {
		var token string
		err := row.Scan(&token)
		ended[token] = true
		return err
	})
	for _, a := range attempts {
		if err == nil && ended[a.task.Token] {
			a.finished.Store(true)
		}
	}
	return err
}
