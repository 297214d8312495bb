package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
)

// writeNoRoute answers with a 404 or a 405 as problem details. The mux would answer in plain text.
func writeNoRoute(w http.ResponseWriter, r *http.Request, mux *http.ServeMux) {
	status := http.StatusNotFound
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "" {
			w.Header().Add("Allow", method)
			status = http.StatusMethodNotAllowed
		}
	}
	WriteProblem(w, status, "there is no such route: /api/openapi.json lists them")
}

// WriteError answers with as much of an error as a caller may see.
func (c Config) WriteError(w http.ResponseWriter, r *http.Request, err error) {
	status, detail := conceal.Answer(r.Context(), c.Log.With("route", r.Pattern), r.Method, err)
	WriteProblem(w, status, c.Redact(detail))
}

// WriteProblem answers with problem details.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", conceal.RetryAfter)
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // the caller has gone
}

func bodyTooLarge(limit int64) error {
	return fault.TooLarge.New("the body is over the limit of %d MiB", limit>>20)
}

func (a *Router) problem(ctx context.Context, r Route, err error) error {
	method, _, _ := strings.Cut(r.Pattern, " ")
	status, detail := conceal.Answer(ctx, a.Log.With("route", r.Pattern), method, err)
	var details []error
	problems, _ := errors.AsType[resource.Problems](err)
	for _, p := range problems {
		details = append(details, &huma.ErrorDetail{Message: a.Redact(p.Message), Location: fmt.Sprintf("line %d: %s", p.Line, p.Field)})
	}
	problem := huma.NewError(status, a.Redact(detail), details...)
	if status == http.StatusServiceUnavailable {
		return huma.ErrorWithHeaders(problem, http.Header{"Retry-After": {conceal.RetryAfter}})
	}
	return problem
}
