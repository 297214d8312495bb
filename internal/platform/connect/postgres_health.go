package connect

import (
	"context"

	"github.com/uptrace/bun"
)

// PingPostgres checks that the server answers and accepts writes. It returns ErrPostgresReadOnly for one that only answers.
func PingPostgres(ctx context.Context, db *bun.DB) error {
	var readOnly bool
	if err := db.QueryRowContext(ctx, `select `+isReadOnly).Scan(&readOnly); err != nil {
		return err
	}
	if readOnly {
		return ErrPostgresReadOnly
	}
	return nil
}
