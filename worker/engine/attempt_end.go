package engine

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	maxErrorBytes = 16 << 10
	// A pace of about a thousand tasks a second.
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
	redact := tx.engine.Redact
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
	if r.inline && (t.status.Ended() || t.result == models.AttemptSnoozed) {
		r.metrics.observe(task.Type, t, took)
		return // the waiting command sums these up itself
	}
	if t.status == models.Finished && r.prefetch.allowance() > maxLoggedPrefetch && !r.Log.Enabled(ctx, slog.LevelDebug) {
		r.metrics.observe(task.Type, t, took)
		return // thousands of lines a second would hide all the others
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
	e.Log.Log(ctx, level, "attempt "+string(t.result), append(attrs, "took", took.Round(time.Millisecond))...)
}
