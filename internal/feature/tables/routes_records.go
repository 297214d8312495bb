package tables

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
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

// Columns maps the names of columns to their new values. A null clears a column.
type Columns map[string]json.RawMessage

func (c Columns) values() (edit.Values, error) {
	values := edit.Values{}
	for name, raw := range c {
		var text string
		switch {
		case json.Unmarshal(raw, &text) == nil:
		case raw[0] == '{' || raw[0] == '[':
			return nil, fault.Invalid.New("%s must be text, a number, true, false or null", name)
		default:
			text = string(raw)
		}
		values[name] = text
	}
	return values, nil
}

// TagsRequest is the caller's own list of tags.
type TagsRequest struct {
	Tags []string `json:"tags" doc:"They replace the caller's earlier list. Other contributors' tags stay."`
}

func addEditRoutes[M any](a routes, t *record.Type, many string, table browse.Table[M]) {
	type change struct {
		api.ByID
		Body Columns
	}
	type tags struct {
		api.ByID
		Body TagsRequest
	}
	api.Add(a.Router, api.Route{ID: "add-" + t.Name, Pattern: "POST /" + many, Summary: "Add a " + t.Name, Role: access.Operator, Status: http.StatusCreated},
		func(ctx context.Context, actor access.Actor, in *struct{ Body Columns }) (*M, error) {
			values, err := in.Body.values()
			if err != nil {
				return nil, err
			}
			id, err := a.Edits.Add(ctx, actor, t, values)
			if err != nil {
				return nil, err
			}
			return table.Get(ctx, actor, id)
		})
	api.Add(a.Router, api.Route{ID: "edit-" + t.Name, Pattern: "PATCH /" + many + "/{id}", Summary: "Change some columns of a " + t.Name, Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *change) (*M, error) {
			values, err := in.Body.values()
			if err == nil {
				err = a.Edits.Change(ctx, actor, t, in.ID, values)
			}
			if err != nil {
				return nil, err
			}
			return table.Get(ctx, actor, in.ID)
		})
	api.Add(a.Router, api.Route{ID: "tag-" + t.Name, Pattern: "PUT /" + many + "/{id}/tags", Summary: "Set your tags of a " + t.Name, Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *tags) (*edit.Tagged, error) {
			if err := a.Edits.Tag(ctx, actor, t, in.ID, in.Body.Tags); err != nil {
				return nil, err
			}
			return a.Edits.Tags(ctx, actor, t, in.ID)
		})
}
