package pipeline

import (
	"context"

	"github.com/sluice/sluice/internal/platform/fault"
)

// NamedRoute is a route with its pipeline's name and spec, as the doctor and the monitor check it.
type NamedRoute struct {
	Route
	Name string `bun:"name"`
	Spec Spec   `bun:"spec,type:jsonb"`
	// Retired says that its slot should be gone.
	Retired bool `bun:"retired"`
}

const selectNamedRoutes = `
	select pipeline.id, resource_id, source, target, schema, slot, name, spec, retired from sluice.pipeline join sluice.resource on resource.id = resource_id`

// Routes lists the routes of all pipelines, and the retired routes that may have left a slot behind.
func (s *Service) Routes(ctx context.Context) (routes []*NamedRoute, err error) {
	err = s.DB.NewRaw(selectNamedRoutes+` where not retired or begun and slot <> '' order by key`).Scan(ctx, &routes)
	return routes, err
}

// Examine returns what a route costs its source, and what would stop its next run. It changes nothing.
func (s *Service) Examine(ctx context.Context, e *NamedRoute) (cost Cost, err error) {
	a := &attempt{Service: s, Args: Args{Route: e.Route, Spec: e.Spec}}
	if a.source, err = s.openSource(ctx, e.Route); err != nil {
		return cost, err
	}
	defer a.source.Close(ctx)
	if e.Slot != "" {
		if cost, err = costOf(ctx, a.source); err != nil || e.Retired {
			return cost, err
		}
	}
	if a.target, err = s.openTarget(ctx, e.Route); err != nil {
		return cost, err
	}
	defer a.target.close(ctx)
	return cost, a.dryRun(ctx, e.Name)
}

func (a *attempt) dryRun(ctx context.Context, name string) error {
	head, saved, err := a.target.load(ctx)
	if err != nil {
		return err
	}
	a.head, a.feeds, a.Name = head, feedsOf(&a.Spec, saved), name
	for _, f := range a.feeds {
		if f.Shape == nil || f.state() == Copied {
			if err := a.planFeed(ctx, f, keepingRows); err != nil {
				return wrap(f.String(), err)
			}
		}
	}
	if a.Route.Slot != "" {
		err = a.source.CheckLog(ctx, a.subscription())
	}
	if stopped := a.stopped(); err == nil && stopped != nil {
		return fault.Conflict.New("%s", stopped[0])
	}
	return err
}
