package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/services"
)

// Data serves the users' own endpoints, to their apps.
func Data(s *services.Services) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asksForDocument := r.URL.Path == endpoint.Prefix+endpoint.DocumentPath && r.Method == http.MethodGet
		answer := answerCall
		if asksForDocument {
			answer = answerDocument
		}
		body, err := answer(s, w.Header(), r)
		if fault.KindOf(err) == fault.Unauthenticated {
			w.Header().Set("WWW-Authenticate", "AppCode, Signature")
		}
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) //nolint:gosec // it is JSON; and the caller may have gone
		case asksForDocument:
			WriteError(w, r, s, err)
		default: // an endpoint conceals more than the API does, and has done so already
			WriteProblem(w, fault.HTTPStatus(err), err.Error())
		}
	})
}

func answerCall(s *services.Services, header http.Header, r *http.Request) ([]byte, error) {
	page, err := s.Endpoints.Answer(header, r)
	return page.JSON(), err
}

func answerDocument(s *services.Services, _ http.Header, r *http.Request) ([]byte, error) {
	actor, err := s.Tokens.Actor(r)
	if fault.KindOf(err) == fault.Unavailable { // any other error may be that of an app, which has no token
		return nil, err
	}
	document, err := s.Endpoints.Document(r.Context(), actor, r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document)
}

// TryRequest asks for an endpoint's query to be run.
type TryRequest struct {
	Params map[string]string `json:"params,omitempty"`
}

func (a *api) endpoints() {
	type try struct {
		ByName
		Body *TryRequest
	}
	type subject struct {
		Name string `query:"name" doc:"kind/name, a table, or CONNECTION:TABLE. Left out, the whole graph."`
	}
	add(a, route{id: "list-endpoints", pattern: "GET /endpoints", summary: "List the data endpoints, and their apps", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (List[endpoint.Summary], error) {
			return whole(a.Endpoints.List(ctx, actor))
		})
	add(a, route{id: "try-endpoint", pattern: "POST /endpoints/{name}/try", summary: "Run an endpoint's query, as no app", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *try) (endpoint.Page, error) {
			return a.Endpoints.Try(ctx, actor, in.Name, cmp.Or(in.Body, &TryRequest{}).Params)
		})
	add(a, route{id: "lineage", pattern: "GET /lineage", summary: "Get what is upstream and downstream of something", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *subject) (*lineage.Lineage, error) {
			return a.Lineage.Of(ctx, actor, in.Name)
		})
}
