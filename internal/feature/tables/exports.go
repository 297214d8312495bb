package tables

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/record"
)

// exportSource offers each main table under its own name, and under that of its dataset.
func exportSource() export.Source {
	return export.Source{Tables: recordTypes(), Write: func(ctx context.Context, snapshot *export.Snapshot, name string) error {
		t, _ := record.Named(name) // nil for any other name
		if t = cmp.Or(t, builtin.TypeOf(name)); t == nil {
			return export.ErrUnknown
		}
		return exporter.Records(ctx, snapshot, t, "true")
	}}
}
