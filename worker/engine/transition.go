package engine

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const maxErrorBytes = 16 << 10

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
	return oneRow(tx.ExecContext(ctx, `
		with attempt as (
			update task_attempt set end_datetime = clock_timestamp(), result = ?2, error = nullif(?3, ''),
				log = coalesce(nullif(?4, ''), log)
			where id = ?1 returning extract(epoch from end_datetime - start_datetime) * 1000 as cost)
		update task set status = ?5, outcome = nullif(?6, ''), error_reason = nullif(?3, ''), token = null,
			unique_key = nullif(?13, ''),
			counters = add_counters(counters, ?7), retry_count = ?8, interruptions = ?9, update_datetime = clock_timestamp(),
			due_datetime = case when ?5 in ('READY', 'ERROR') then clock_timestamp() + ?10::interval else due_datetime end,
			cost_time = least(coalesce(cost_time, 0) + (select cost from attempt), 2147483647)
		where id = ?0 and token = ?1 and status in (?11) and not (?12 and cancel_requested)`,
		task.ID, task.Token, t.result, clip(redact(t.reason), maxErrorBytes), connect.Text(redact(t.log)), t.status, t.outcome,
		jsonOf(t.counters), t.retryCount, t.interruptions, interval(t.delay), bun.List(t.status.Before()), t.guardCancel,
		task.UniqueKey))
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
	if r.quiet && (t.status.Ended() || t.result == models.AttemptSnoozed) {
		r.metrics.observe(task.Type, t, took)
		return // the waiting command sums these up itself
	}
	r.Engine.report(ctx, task, t, took)
}

func (e *Engine) report(ctx context.Context, task *models.Task, t transition, took time.Duration) {
	e.metrics.observe(e.label(task.Type), t, took)
	level, attrs := slog.LevelInfo, []any{"task", task.ID, "type", task.Type, "status", t.status}
	if task.Summary != "" {
		attrs = append(attrs, "summary", task.Summary)
	}
	if t.reason != "" {
		level, attrs = slog.LevelWarn, append(attrs, "error", t.reason)
	}
	e.Log.Log(ctx, level, "attempt "+string(t.result), append(attrs, "took", took.Round(time.Millisecond))...)
}
