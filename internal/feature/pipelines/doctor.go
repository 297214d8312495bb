package pipelines

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// examine lists a check of each pipeline's source.
func examine(ctx context.Context, db *bun.DB, connections *connection.Service) (checks []func(context.Context) doctor.Check, err error) {
	pipelines := &pipeline.Service{DB: db, Sources: sources, Connections: connections}
	routes, err := pipelines.Routes(ctx)
	for _, route := range routes {
		checks = append(checks, func(ctx context.Context) doctor.Check {
			cost, err := pipelines.Examine(ctx, route)
			check := doctor.Check{Name: "pipeline " + route.Name, Health: doctor.OK, Detail: "its source is ready"}
			switch warnings := route.Warnings(cost); {
			case err != nil && cost.Retained > 0:
				check.Health, check.Detail = doctor.Failed, err.Error()+"; "+route.Holding(cost.Retained)
			case err != nil:
				check.Health, check.Detail = doctor.Failed, err.Error()
			case len(warnings) > 0:
				check.Health, check.Detail = doctor.Warning, strings.Join(warnings, "; ")
			case cost.Retained > 0:
				check.Detail = route.Holding(cost.Retained)
			}
			return check
		})
	}
	return checks, err
}
