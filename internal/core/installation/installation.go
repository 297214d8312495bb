// Package installation keeps what holds for all the processes of one Sluice database: its id, its time zone, and its
// namespace in Redis.
package installation

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"
)

// ID returns the random id that tells this installation from others on a server that they share. A restored copy of the
// database has the same id.
func ID(ctx context.Context, db bun.IDB) (id string, err error) {
	if err := db.NewRaw(`select id from sluice.installation`).Scan(ctx, &id); err != nil {
		return "", fmt.Errorf("read the installation's id: %w", err)
	}
	return id, nil
}
