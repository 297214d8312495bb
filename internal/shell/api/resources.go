package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

// ByRef is the parameters of a route about one resource.
type ByRef struct {
	Kind string `path:"kind"`
	Name string `path:"name"`
}

func (r ByRef) ref() string { return r.Kind + "/" + r.Name }

func (a *Router) resources() {
	type filter struct {
		Paged
		Kind    string `query:"kind"`
		Folder  string `query:"folder"`
		Deleted bool   `query:"deleted" doc:"List the recycle bin."`
	}
	type documents struct {
		RawBody []byte `contentType:"application/yaml"`
	}
	type version struct {
		ByRef
		Version int `query:"version" doc:"Left out, it is taken out of the recycle bin."`
	}
	Add(a, Route{ID: "list-resources", Pattern: "GET /resources", Summary: "List resources", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[*models.Resource], error) {
			found, err := a.Resources.List(ctx, actor, resource.Filter{Kind: in.Kind, Folder: in.Folder, Deleted: in.Deleted, Request: in.Request()})
			return PageOf(in.Paged, found, err)
		})
	Add(a, Route{
		ID: "apply-resources", Pattern: "POST /resources", Summary: "Apply YAML or JSON, all or none; most kinds need an admin",
		Role: access.Operator, MaxBodyBytes: resource.MaxFileBytes,
	}, func(ctx context.Context, actor access.Actor, in *documents) (List[resource.Changed], error) {
		return ListOf(a.Resources.Apply(ctx, actor, resource.File{Name: "body", Content: in.RawBody}))
	})
	Add(a, Route{ID: "get-resource", Pattern: "GET /resources/{kind}/{name}", Summary: "Get a resource", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByRef) (*models.Resource, error) {
			return a.Resources.Get(ctx, actor, in.ref())
		})
	Add(a, Route{ID: "delete-resource", Pattern: "DELETE /resources/{kind}/{name}", Summary: "Move a resource to the recycle bin", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (List[resource.Changed], error) {
			return ListOf(a.Resources.Delete(ctx, actor, in.ref()))
		})
	Add(a, Route{ID: "list-versions", Pattern: "GET /resources/{kind}/{name}/history", Summary: "List a resource's versions", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByRef) (List[models.ResourceVersion], error) {
			history, err := a.Resources.History(ctx, actor, in.ref())
			if err != nil {
				return List[models.ResourceVersion]{}, err
			}
			return ListOf(history.Versions, nil)
		})
	Add(a, Route{ID: "restore-resource", Pattern: "POST /resources/{kind}/{name}/restore", Summary: "Bring a version back", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *version) (List[resource.Changed], error) {
			return ListOf(a.Resources.Restore(ctx, actor, in.ref(), in.Version))
		})
}

// LineageRoutes adds the route for lineage.
func LineageRoutes(a *Router, lineages *lineage.Service) {
	type subject struct {
		Name string `query:"name" doc:"kind/name, a table, or CONNECTION:TABLE. Left out, the whole graph."`
	}
	Add(a, Route{ID: "lineage", Pattern: "GET /lineage", Summary: "Get what is upstream and downstream of something", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *subject) (*lineage.Lineage, error) {
			return lineages.Of(ctx, actor, in.Name)
		})
}
