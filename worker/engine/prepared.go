package engine

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/platform/connect"
)

// ScanPrepared runs a query with $n placeholders, which each connection parses once, and appends its rows to the slice that into
// points to. It is for the statements of every run, which cost more to plan than to run.
func (tx *Tx) ScanPrepared(ctx context.Context, into any, query string, args ...any) error {
	rows, err := tx.Tx.Tx.QueryContext(ctx, query, append([]any{connect.Prepared}, args...)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return errors.Join(tx.engine.DB.ScanRows(ctx, rows, into), rows.Err())
}
