package endpoints

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/shell/api"
)

type routes struct {
	*api.Router
	Endpoints *endpoint.Service
}

// TryRequest asks for an endpoint's query to be run.
type TryRequest struct {
	Params map[string]string `json:"params,omitempty"`
}

func (a routes) endpoints() {
	type try struct {
		api.ByName
		Body *TryRequest
	}
	api.Add(a.Router, api.Route{ID: "list-endpoints", Pattern: "GET /endpoints", Summary: "List the data endpoints, and their apps", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (api.List[endpoint.Summary], error) {
			return api.ListOf(a.Endpoints.List(ctx, actor))
		})
	api.Add(a.Router, api.Route{ID: "try-endpoint", Pattern: "POST /endpoints/{name}/try", Summary: "Run an endpoint's query, as no app", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *try) (endpoint.Page, error) {
			return a.Endpoints.Try(ctx, actor, in.Name, cmp.Or(in.Body, &TryRequest{}).Params)
		})

}
