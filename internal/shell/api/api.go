// Package api is the HTTP API under /api: a thin caller of the same operations as the command line.
//
// Every route needs a token, but for the callbacks of extractors. Lists are paged by key, and errors are problem details (RFC 9457).
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/conceal"
	"github.com/sluice/sluice/internal/shell/services"
)

const (
	defaultBodyBytes = 1 << 20
	bodyTimeout      = 10 * time.Minute
	problemType      = "application/problem+json"
)

type api struct {
	*services.Services
	huma huma.API
	// forTenants has the patterns that a token of any tenant opens.
	forTenants map[string]bool
}

type actorKey struct{}

// Handler serves /api.
func Handler(s *services.Services) http.Handler {
	config := huma.DefaultConfig("Sluice", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "/api/openapi", "", "", nil
	config.RejectUnknownQueryParameters = true // a mistyped filter would otherwise pick everything
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[float64]())

	mux := http.NewServeMux()
	a := &api{s, humago.New(mux, config), map[string]bool{}}
	for _, add := range []func(){
		a.tasks, a.runs, a.queues, a.resources, a.schedules, a.notices, a.files, a.records, a.exports, a.audiences,
		a.extractions, a.callbacks, a.candidates, a.publications, a.graphs, a.pipelines, a.endpoints, a.admin,
	} {
		add()
	}
	correct(config.Components.Schemas.Map())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		if strings.HasPrefix(pattern, "POST "+callbackPath) {
			mux.ServeHTTP(w, r)
			return
		}
		actor, err := s.Tokens.Actor(r)
		if err == nil && !a.forTenants[pattern] {
			err = actor.Require(access.Viewer)
		}
		if err != nil {
			WriteError(w, r, s, err)
			return
		}
		if pattern == "" {
			unrouted(w, r, mux)
			return
		}
		if err := a.once(w, r.WithContext(context.WithValue(r.Context(), actorKey{}, actor)), actor, pattern, mux); err != nil {
			WriteError(w, r, s, err)
		}
	})
}

// unrouted answers in place of the mux, whose own answer is plain text.
func unrouted(w http.ResponseWriter, r *http.Request, mux *http.ServeMux) {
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
func WriteError(w http.ResponseWriter, r *http.Request, s *services.Services, err error) {
	status, detail := conceal.Answer(r.Context(), s.Engine.Log.With("route", r.Pattern), r.Method, err)
	WriteProblem(w, status, s.Engine.Redact(detail))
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

// route describes one.
type route struct {
	id, pattern, summary string
	// role is the least that may call it. The operation checks that again; here it spares reading a body in vain.
	role      access.Role
	status    int
	bodyBytes int64
	// tenants marks one whose operation keeps to the actor's tenant.
	tenants bool
}

func tenants(id, pattern, summary string, role access.Role) route {
	return route{id: id, pattern: pattern, summary: summary, role: role, tenants: true}
}

type output[T any] struct{ Body T }

// add has a route call an operation.
func add[I, O any](a *api, r route, call func(context.Context, access.Actor, *I) (O, error)) {
	method, path, _ := strings.Cut(r.pattern, " ")
	group, _, _ := strings.Cut(path[1:], "/")
	actorOf := func(ctx context.Context) access.Actor {
		actor, _ := ctx.Value(actorKey{}).(access.Actor) // without one, it has no role
		return actor
	}
	a.forTenants[method+" /api"+path] = r.tenants
	limit := cmp.Or(r.bodyBytes, defaultBodyBytes)
	huma.Register(a.huma, huma.Operation{
		OperationID: r.id, Method: method, Path: "/api" + path, Summary: r.summary, Tags: []string{group},
		Description: fmt.Sprintf("Needs the %s role.", r.role), DefaultStatus: r.status,
		MaxBodyBytes: limit, BodyReadTimeout: bodyTimeout, RequestBody: describeFile[I](),
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			request, w := humago.Unwrap(ctx)
			switch err := actorOf(ctx.Context()).RequireInTenant(r.role); {
			case err != nil:
				WriteProblem(w, http.StatusForbidden, err.Error())
			case request.ContentLength > limit: // huma would first read up to the limit
				WriteProblem(w, http.StatusRequestEntityTooLarge, bodyTooLarge(limit).Error())
			case method != http.MethodGet && ctx.Operation().RequestBody == nil && saysSomething(request.Body):
				// huma would ignore it, and a dry_run that is sent there would not hold.
				WriteProblem(w, http.StatusUnprocessableEntity, "this route takes no body: its parameters go in the query")
			default:
				next(ctx)
			}
		}},
	}, func(ctx context.Context, input *I) (*output[O], error) {
		result, err := call(ctx, actorOf(ctx), input)
		if err != nil {
			return nil, a.problem(ctx, r, err)
		}
		return &output[O]{result}, nil
	})
}

func bodyTooLarge(limit int64) error {
	return fault.TooLarge.New("the body is over the limit of %d MiB", limit>>20)
}

// saysSomething lets pass what clients send in place of no body.
func saysSomething(body io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(body, 64)) // one that breaks off is judged by what came
	return !slices.Contains([]string{"", "{}", "null"}, strings.Join(strings.Fields(string(head)), ""))
}

func (a *api) problem(ctx context.Context, r route, err error) error {
	method, _, _ := strings.Cut(r.pattern, " ")
	status, detail := conceal.Answer(ctx, a.Engine.Log.With("route", r.pattern), method, err)
	redact := a.Engine.Redact
	var details []error
	problems, _ := errors.AsType[resource.Problems](err)
	for _, p := range problems {
		details = append(details, &huma.ErrorDetail{Message: redact(p.Message), Location: fmt.Sprintf("line %d: %s", p.Line, p.Field)})
	}
	problem := huma.NewError(status, redact(detail), details...)
	if status == http.StatusServiceUnavailable {
		return huma.ErrorWithHeaders(problem, http.Header{"Retry-After": {conceal.RetryAfter}})
	}
	return problem
}
