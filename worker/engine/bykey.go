package engine

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/connect"
)

// byKey has a statement planned once, and so that it finds each row by its key. Statistics are no guide to a queue's
// tables: they are often from when it was empty.
const byKey = `
	select set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// queryByKey runs a statement as a transaction of its own, in one round trip.
func (e *Engine) queryByKey(ctx context.Context, query string, args []any, each func(pgx.Rows) error) error {
	pooled, err := e.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer pooled.Close()
	return connect.Pgx(pooled, func(conn *pgx.Conn) error { return sendByKey(ctx, conn, query, args, each) })
}

// queryByKey is for the end of a transaction, since the settings hold until then.
func (tx *Tx) queryByKey(ctx context.Context, query string, args []any, each func(pgx.Rows) error) error {
	return tx.Pgx(func(conn *pgx.Conn) error { return sendByKey(ctx, conn, query, args, each) })
}

func sendByKey(ctx context.Context, conn *pgx.Conn, query string, args []any, each func(pgx.Rows) error) error {
	for _, statement := range []string{byKey, query} {
		if _, err := conn.Prepare(ctx, statement, statement); err != nil { // once for each connection
			return err
		}
	}
	var both pgx.Batch
	both.Queue(byKey)
	both.Queue(query, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return conn.SendBatch(ctx, &both).Close()
}
