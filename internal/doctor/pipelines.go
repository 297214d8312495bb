package doctor

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/pipeline"
)

// A slot needs a look once it holds back this much WAL: where a schedule reads it, and where none does.
const attendedWAL, unattendedWAL = 1 << 30, 16 << 20

func (f *Findings) pipelines(ctx context.Context, db *bun.DB, d Doctor) error {
	pipelines := &pipeline.Service{DB: db, Sources: d.Sources, Connections: &connection.Service{Secrets: d.Secrets, DatabaseURL: d.DatabaseURL}}
	routes, err := pipelines.Routes(ctx)
	f.together(ctx, d, len(routes), func(ctx context.Context, i int) Check {
		route := routes[i]
		retained, err := pipelines.Examine(ctx, route)
		check := Check{"pipeline " + route.Name, OK, "its source is ready"}
		holds := "the slot " + route.Slot + " holds back " + humanize.Bytes(uint64(retained)) + " of WAL" //nolint:gosec // a size
		switch {
		case err != nil && retained > 0:
			check.Health, check.Detail = Failed, err.Error()+"; "+holds
		case err != nil:
			check.Health, check.Detail = Failed, err.Error()
		case retained == 0:
		case route.Retired:
			check.Health, check.Detail = Warning, holds+", and is used no more: a worker drops it"
		case retained >= attendedWAL || retained >= unattendedWAL && !route.Attended():
			check.Health, check.Detail = Warning, holds+": run the pipeline, or delete it"
		default:
			check.Detail = holds
		}
		return check
	})
	return err
}
