// Package exporter writes the main tables and their rejected rows out, as files that import again with the same values.
package exporter

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/migrations"
)

// Records writes the rows of a main table that meet a condition on the column key.
func Records(ctx context.Context, snap *export.Snapshot, t *record.Type, where string, args ...any) error {
	if err := migrations.JobTables.Require(ctx, snap.Tx); err != nil {
		return err
	}
	return snap.Write(tableOf(t.Name, t.Headers()), func(put func([]sheet.Cell) error) error {
		return snap.Each(ctx, t.ExportQuery(where), args, func(row pgx.Rows) error {
			values, err := row.Values()
			if err != nil {
				return err
			}
			return put(record.ExportCells(values))
		})
	})
}
