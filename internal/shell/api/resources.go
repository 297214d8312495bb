package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
)

// ByRef is the parameters of a route about one resource.
type ByRef struct {
	Kind string `path:"kind"`
	Name string `path:"name"`
}

func (r ByRef) ref() string { return r.Kind + "/" + r.Name }

func (a *api) resources() {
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
	add(a, route{id: "list-resources", pattern: "GET /resources", summary: "List resources", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[*models.Resource], error) {
			found, err := a.Resources.List(ctx, actor, resource.Filter{Kind: in.Kind, Folder: in.Folder, Deleted: in.Deleted, Request: in.request()})
			return pageOf(in.Paged, found, err)
		})
	add(a, route{
		id: "apply-resources", pattern: "POST /resources", summary: "Apply YAML or JSON, all or none; most kinds need an admin",
		role: access.Operator, bodyBytes: resource.MaxFileBytes,
	}, func(ctx context.Context, actor access.Actor, in *documents) (List[resource.Changed], error) {
		return whole(a.Resources.Apply(ctx, actor, resource.File{Name: "body", Content: in.RawBody}))
	})
	add(a, route{id: "get-resource", pattern: "GET /resources/{kind}/{name}", summary: "Get a resource", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByRef) (*models.Resource, error) {
			return a.Resources.Get(ctx, actor, in.ref())
		})
	add(a, route{id: "delete-resource", pattern: "DELETE /resources/{kind}/{name}", summary: "Move a resource to the recycle bin", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (List[resource.Changed], error) {
			return whole(a.Resources.Delete(ctx, actor, in.ref()))
		})
	add(a, route{id: "list-versions", pattern: "GET /resources/{kind}/{name}/history", summary: "List a resource's versions", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByRef) (List[models.ResourceVersion], error) {
			history, err := a.Resources.History(ctx, actor, in.ref())
			if err != nil {
				return List[models.ResourceVersion]{}, err
			}
			return whole(history.Versions, nil)
		})
	add(a, route{id: "restore-resource", pattern: "POST /resources/{kind}/{name}/restore", summary: "Bring a version back", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *version) (List[resource.Changed], error) {
			return whole(a.Resources.Restore(ctx, actor, in.ref(), in.Version))
		})
}
