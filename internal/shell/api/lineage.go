package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/lineage"
)

// LineageRoutes adds the route for lineage.
func LineageRoutes(lineages *lineage.Service) func(*Router) {
	return func(a *Router) {
		type subject struct {
			Name string `query:"name" doc:"kind/name, a table, or CONNECTION:TABLE. Left out, the whole graph."`
		}
		Add(a, Route{ID: "lineage", Pattern: "GET /lineage", Summary: "Get what is upstream and downstream of something", Role: access.Viewer},
			func(ctx context.Context, actor access.Actor, in *subject) (*lineage.Lineage, error) {
				return lineages.Of(ctx, actor, in.Name)
			})
	}
}
