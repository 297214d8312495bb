package engine

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/worker"
)

// planByKey has statements planned once, and so that they find each row by its key. Statistics are no guide to a queue's
// tables: they are often from when it was empty.
const planByKey = `
	select set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// asUsual undoes byKey.
const asUsual = `
	set local plan_cache_mode to default; set local enable_seqscan to default; set local enable_bitmapscan to default;
	set local enable_hashjoin to default; set local enable_mergejoin to default`

// queryByKey runs a statement as a transaction of its own, in one round trip. It is for claims and ends.
func (e *Engine) queryByKey(ctx context.Context, query string, args []any, each func(pgx.Rows) error) error {
	pooled, err := e.DB.Conn(connect.WithShare(ctx, connect.Attempts))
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

// AtEnd has a statement run after the handler's function, in one round trip with those that record the attempt. It must
// find its rows by their keys.
func AtEnd(tx worker.Tx, statement string, args ...any) { TxOf(tx).atEnd(statement, args...) }

// atEnd puts a statement off until flush.
func (tx *Tx) atEnd(statement string, args ...any) *pgx.QueuedQuery {
	if tx.deferred.Len() == 0 {
		tx.deferred.Queue(planByKey)
	}
	return tx.deferred.Queue(statement, args...)
}

// flush sends the statements that were put off, and then ends the run that they have left without an open task.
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
