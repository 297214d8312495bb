package tables

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/shell/api"
)

type search struct {
	api.Paged
	Search string `query:"search" doc:"Words that the names must all hold."`
	Tag    string `query:"tag"`
}

func addTableRoutes[M paging.Cursored](a routes, of *record.Type, many string, t browse.Table[M]) {
	one := of.Name
	api.Add(a.Router, api.Route{ID: "list-" + many, Pattern: "GET /" + many, Summary: "List " + many + ", the last published first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *search) (api.Page[M], error) {
			rows, err := t.List(ctx, actor, browse.Filter{Search: in.Search, Tag: in.Tag, Request: in.Request()})
			return api.PageOf(in.Paged, rows, err)
		})
	api.Add(a.Router, api.Route{ID: "get-" + one, Pattern: "GET /" + many + "/{id}", Summary: "Get a " + one, Role: access.Viewer}, api.WithID(t.Get))
	api.Add(a.Router, api.Route{ID: "explain-" + one, Pattern: "GET /" + many + "/{id}/explain", Summary: "Say which source gave each value, and why", Role: access.Viewer},
		api.WithID(t.Explain))
	addEditRoutes(a, of, many, t)
}

func (a routes) records() {
	addTableRoutes(a, record.Job, "jobs", a.Jobs)
	addTableRoutes(a, record.Company, "companies", a.Companies)
}
