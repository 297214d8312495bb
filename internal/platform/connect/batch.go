package connect

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// SendBatch runs a batch in one round trip, and has each connection parse each of its statements once.
func SendBatch(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	for _, queued := range batch.QueuedQueries {
		if _, err := conn.Prepare(ctx, queued.SQL, queued.SQL); err != nil {
			return err
		}
	}
	return conn.SendBatch(ctx, batch).Close()
}
