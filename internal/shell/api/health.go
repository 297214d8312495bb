package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/platform/connect"
)

// HealthRoutes adds the routes for the overview and the doctor.
func HealthRoutes(a *Router, overviews *overview.Service, d *doctor.Doctor) {
	Add(a, Route{ID: "get-overview", Pattern: "GET /overview", Summary: "Get what is alive, waiting and in trouble", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (*overview.Overview, error) {
			return overviews.Overview(ctx, actor)
		})
	examining := connect.NewSemaphore(1) // the doctor opens connections of its own
	Add(a, Route{ID: "doctor", Pattern: "GET /doctor", Summary: "Check the servers and the processes", Role: access.Admin},
		func(ctx context.Context, _ access.Actor, _ *struct{}) (doctor.Findings, error) {
			if err := examining.Acquire(ctx); err != nil {
				return doctor.Findings{}, err
			}
			defer examining.Release()
			return d.Examine(ctx), nil
		})
}
