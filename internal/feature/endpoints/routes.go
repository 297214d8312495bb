package endpoints

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/platform/fault"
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

// dataHandler serves the users' own endpoints, to their apps.
type dataHandler struct {
	api.Config
	Endpoints *endpoint.Service
}

func (s dataHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	asksForDocument := r.URL.Path == endpoint.Prefix+endpoint.DocumentPath && r.Method == http.MethodGet
	answer := s.answerCall
	if asksForDocument {
		answer = s.answerDocument
	}
	body, err := answer(w.Header(), r)
	if fault.KindOf(err) == fault.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "AppCode, Signature")
	}
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the caller may have gone
	case asksForDocument:
		s.WriteError(w, r, err)
	default: // Answer has already concealed the error, more strictly than the API would
		api.WriteProblem(w, fault.HTTPStatus(err), err.Error())
	}
}

func (s dataHandler) answerCall(header http.Header, r *http.Request) ([]byte, error) {
	page, err := s.Endpoints.Answer(header, r)
	return page.JSON(), err
}

func (s dataHandler) answerDocument(_ http.Header, r *http.Request) ([]byte, error) {
	actor, err := s.Tokens.Actor(r)
	if fault.KindOf(err) == fault.Unavailable { // other errors are expected from an app, which has no token
		return nil, err
	}
	document, err := s.Endpoints.Document(r.Context(), actor, r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document)
}
