package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// planByKey makes the rest of a transaction plan each statement once, and find rows through indexes. The planner's statistics
// mislead for a queue's tables, because they often date from when the queue was empty.
const planByKey = `
	select set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// queryByKey runs a statement under planByKey as a transaction of its own, in one round trip. It takes its connection from the
// share that is kept for claiming tasks and ending attempts.
func (e *Engine) queryByKey(ctx context.Context, query string, args []any, each func(pgx.Rows) error) error {
	pooled, err := e.db.Conn(connect.WithShare(ctx, connect.Attempts))
	if err != nil {
		return err
	}
	defer pooled.Close()
	var batch pgx.Batch
	batch.Queue(planByKey)
	batch.Queue(query, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return connect.Pgx(pooled, func(conn *pgx.Conn) error { return connect.SendBatch(ctx, conn, &batch) })
}

// AtEnd defers a statement until the handler's function has returned. The statement is sent in one round trip with those that
// record the attempt, and must find its rows by key.
func AtEnd(tx worker.Tx, statement string, args ...any) { TxOf(tx).atEnd(statement, args...) }

// atEnd defers a statement until flush.
func (tx *Tx) atEnd(statement string, args ...any) *pgx.QueuedQuery {
	if tx.deferred.Len() == 0 {
		tx.deferred.Queue(planByKey)
	}
	return tx.deferred.Queue(statement, args...)
}

// flush sends the deferred statements. If they have ended a run's last task, it then ends the run.
func (tx *Tx) flush(ctx context.Context) error {
	batch := tx.deferred
	if tx.deferred = (pgx.Batch{}); batch.Len() == 0 {
		return nil
	}
	if err := tx.Pgx(func(conn *pgx.Conn) error { return connect.SendBatch(ctx, conn, &batch) }); err != nil || tx.completedRun == "" {
		return err
	}
	id := tx.completedRun
	tx.completedRun = ""
	return tx.endRun(ctx, id)
}

// ScanPrepared runs a query with $n placeholders as a prepared statement, and appends its rows to the slice that into points to.
// It is for statements that every run needs, and that cost more to plan than to execute.
func (tx *Tx) ScanPrepared(ctx context.Context, into any, query string, args ...any) error {
	rows, err := tx.Tx.Tx.QueryContext(ctx, query, append([]any{connect.Prepared}, args...)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return errors.Join(tx.engine.db.ScanRows(ctx, rows, into), rows.Err())
}

// interval is a duration as PostgreSQL reads it. Before version 15 it takes at most 35 minutes' worth of microseconds.
func interval(d time.Duration) string {
	return fmt.Sprintf("%d hours %d seconds %d microseconds", d/time.Hour, d%time.Hour/time.Second, (d % time.Second).Microseconds())
}

// array is a slice as one value of a statement.
func array[T any](values []T) *pgdialect.ArrayValue {
	if values == nil {
		values = []T{} // not NULL, which no comparison is true of
	}
	return pgdialect.Array(values)
}

// milliseconds rounds a short positive duration up to 1, so that it is not mistaken for one that was left out.
func milliseconds(d time.Duration) int64 {
	if d > 0 {
		return max(d.Milliseconds(), 1)
	}
	return 0
}

// truncate cuts text to about n bytes, and makes it valid for a text column.
func truncate(text string, n int) string {
	if len(text) > n {
		text = text[:n] + "…"
	}
	return connect.Text(text)
}

// jsonOf encodes counters for a statement. bun would write a nil map as JSON's null.
func jsonOf(counters models.Counters) string {
	if len(counters) == 0 {
		return "{}"
	}
	encoded, _ := json.Marshal(counters) // names and integers always encode
	return string(encoded)
}
