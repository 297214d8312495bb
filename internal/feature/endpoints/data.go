package endpoints

import (
	"encoding/json"
	"net/http"

	"github.com/sluice/sluice/internal/feature/endpoints/endpoint"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/api"
)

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
		_, _ = w.Write(body) //nolint:gosec // it is JSON; and the caller may have gone
	case asksForDocument:
		s.WriteError(w, r, err)
	default: // an endpoint conceals more than the API does, and has done so already
		api.WriteProblem(w, fault.HTTPStatus(err), err.Error())
	}
}

func (s dataHandler) answerCall(header http.Header, r *http.Request) ([]byte, error) {
	page, err := s.Endpoints.Answer(header, r)
	return page.JSON(), err
}

func (s dataHandler) answerDocument(_ http.Header, r *http.Request) ([]byte, error) {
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
