package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/browse"
	"github.com/sluice/sluice/internal/feature/tables/edit"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Columns are values by their columns' names. null clears one.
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

func edits[M any](a *api, t *record.Type, many string, table browse.Table[M]) {
	type change struct {
		ByID
		Body Columns
	}
	type tags struct {
		ByID
		Body TagsRequest
	}
	add(a, route{id: "add-" + t.Name, pattern: "POST /" + many, summary: "Add a " + t.Name, role: access.Operator, status: http.StatusCreated},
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
	add(a, route{id: "edit-" + t.Name, pattern: "PATCH /" + many + "/{id}", summary: "Change some columns of a " + t.Name, role: access.Operator},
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
	add(a, route{id: "tag-" + t.Name, pattern: "PUT /" + many + "/{id}/tags", summary: "Set your tags of a " + t.Name, role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *tags) (*edit.Tagged, error) {
			if err := a.Edits.Tag(ctx, actor, t, in.ID, in.Body.Tags); err != nil {
				return nil, err
			}
			return a.Edits.Tags(ctx, actor, t, in.ID)
		})
}
