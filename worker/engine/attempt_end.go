package engine

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	maxErrorBytes = 16 << 10
	// maxLoggedPrefetch is the prefetch allowance above which finished tasks are not logged. It means about 1,000 tasks a second.
	maxLoggedPrefetch = 32
)

// transition is the end of an attempt, and what its task becomes.
type transition struct {
	result models.Result
	reason string
	log    string

	status        models.Status
	outcome       models.Outcome
	counters      models.Counters
	delay         time.Duration // until the next attempt
	retryCount    int
	interruptions int
	guardCancel   bool // refuse it if the task has been cancelled
}

// endAttempt writes a transition if the task's token is still the one in task, and otherwise returns worker.ErrStale.
func (tx *Tx) endAttempt(ctx context.Context, task *models.Task, t transition) error {
	redact := tx.engine.redact
	tx.atEnd(`
		with attempt as (
			update sluice.task_attempt set end_datetime = clock_timestamp(), result = $3, error = nullif($4, ''), log = coalesce(nullif($5, ''), log)
			where id = $2::text returning extract(epoch from end_datetime - start_datetime) * 1000 as cost)
		update sluice.task set status = $6::text, outcome = nullif($7, ''), error_reason = nullif($4, ''), token = null, unique_key = nullif($14, ''),
			counters = sluice.add_counters(counters, $8::text::jsonb), retry_count = $9, interruptions = $10, update_datetime = clock_timestamp(),
			due_datetime = case when $6 in ('READY', 'ERROR') then clock_timestamp() + $11::interval else due_datetime end,
			cost_time = least(coalesce(cost_time, 0) + (select cost from attempt), 2147483647)
		where id = $1 and token = $2 and status = any ($12::text[]) and not ($13 and cancel_requested)`,
		task.ID, task.Token, t.result, truncate(redact(t.reason), maxErrorBytes), connect.Text(redact(t.log)), t.status, t.outcome,
		jsonOf(t.counters), t.retryCount, t.interruptions, t.delay, t.status.Before(), t.guardCancel, task.UniqueKey,
	).Exec(func(ended pgconn.CommandTag) error {
		if ended.RowsAffected() != 1 {
			return worker.ErrStale
		}
		return nil
	})
	return tx.flush(ctx)
}

func oneRow(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != 1 {
		return worker.ErrStale
	}
	return err
}

// report logs and counts a transition that has committed.
func (r *runner) report(ctx context.Context, task *models.Task, t transition, took time.Duration) {
	// A waiting command prints its own summary. On a fast worker, thousands of lines a second would hide all the others.
	summarized := r.inline && (t.status.Ended() || t.result == models.AttemptSnoozed)
	if summarized || t.status == models.Finished && r.prefetch.allowance() > maxLoggedPrefetch && !r.log.Enabled(ctx, slog.LevelDebug) {
		r.metrics.observe(task.Type, t, took)
		return
	}
	r.Engine.report(ctx, task, t, took)
}

func (e *Engine) report(ctx context.Context, task *models.Task, t transition, took time.Duration) {
	e.metrics.observe(e.typeLabel(task.Type), t, took)
	level, attrs := slog.LevelInfo, []any{"task", task.ID, "type", task.Type, "status", t.status}
	if task.Summary != "" {
		attrs = append(attrs, "summary", task.Summary)
	}
	if t.reason != "" {
		level, attrs = slog.LevelWarn, append(attrs, "error", t.reason)
	}
	e.log.Log(ctx, level, "attempt "+string(t.result), append(attrs, "took", took.Round(time.Millisecond))...)
}

// plainFinish is the end of an attempt whose handler has returned nil, and has nothing to write.
var plainFinish = transition{result: models.AttemptFinished, status: models.Finished, outcome: models.OK}

// finishBatchSQL ends many such attempts at once, each guarded by its token. It skips locked tasks and runs, so the order of its
// locks does not matter. It also skips the last tasks of a run, because their end must end the run too.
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

// finishInBatch tries to end the attempt in a batch, and reports whether it has. The handler has returned, so the slot is released
// first.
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

// finishAll ends a batch of attempts, and marks as finished those that the statement did not skip.
func (r *runner) finishAll(ctx context.Context, attempts []*attempt) error {
	ctx, cancel := context.WithTimeout(ctx, r.Lease) // a cut connection may never answer
	defer cancel()
	var (
		ids, tokens, runs, logs []string
		costs                   []int64
	)
	for _, a := range attempts {
		ids, tokens, runs = append(ids, a.task.ID), append(tokens, a.task.Token), append(runs, a.task.RunID)
		logs, costs = append(logs, connect.Text(r.redact(a.logLines.text()))), append(costs, time.Since(a.started).Milliseconds())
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
