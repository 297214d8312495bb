package doctor

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

func (f *Findings) pipelines(ctx context.Context, db *bun.DB, d Doctor) error {
	pipelines := &pipeline.Service{DB: db, Sources: d.Sources, Connections: &connection.Service{Secrets: d.Secrets, DatabaseURL: d.DatabaseURL}}
	routes, err := pipelines.Routes(ctx)
	f.together(ctx, d, len(routes), func(ctx context.Context, i int) Check {
		route := routes[i]
		cost, err := pipelines.Examine(ctx, route)
		check := Check{"pipeline " + route.Name, OK, "its source is ready"}
		switch warnings := route.Warnings(cost); {
		case err != nil && cost.Retained > 0:
			check.Health, check.Detail = Failed, err.Error()+"; "+route.Holding(cost.Retained)
		case err != nil:
			check.Health, check.Detail = Failed, err.Error()
		case len(warnings) > 0:
			check.Health, check.Detail = Warning, strings.Join(warnings, "; ")
		case cost.Retained > 0:
			check.Detail = route.Holding(cost.Retained)
		}
		return check
	})
	return err
}
