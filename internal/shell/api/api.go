// Package api is the frame of the HTTP API under /api, with the routes of the core. A feature adds its own through [Add].
// Every route is a thin caller of the same operation as the command line.
//
// Every route needs a token, except those that check a signature. Lists are paged by key, and errors are problem details (RFC 9457).
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/conceal"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	defaultBodyBytes = 1 << 20
	bodyTimeout      = 10 * time.Minute
	problemType      = "application/problem+json"
)

// Config is what the frame needs.
type Config struct {
	DB  *bun.DB
	Log *slog.Logger
	// Redact hides secrets in an error's text.
	Redact    func(string) string
	Tokens    *token.Service
	Runs      *runs.Service
	Resources *resource.Store
}

// Router is what routes are added to.
type Router struct {
	Config
	huma huma.API
	// forTenants has the patterns that a token of any tenant opens, and signed those that take no token.
	forTenants, signed map[string]bool
	largestBody        int64 // of any route
	schemaNames        schemaNames
}

type actorKey struct{}

// Handler serves /api, with the routes that each of features adds.
func Handler(c Config, features ...func(*Router)) http.Handler {
	config := huma.DefaultConfig("Sluice", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "/api/openapi", "", "", nil
	config.RejectUnknownQueryParameters = true // a mistyped filter would otherwise pick everything
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	names := schemaNames{}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", names.of)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[json.Number](), reflect.TypeFor[float64]())

	mux := http.NewServeMux()
	a := &Router{Config: c, huma: humago.New(mux, config), forTenants: map[string]bool{}, signed: map[string]bool{}, schemaNames: names}
	for _, add := range append([]func(*Router){(*Router).tasks, (*Router).runs, (*Router).queues, (*Router).resources}, features...) {
		add(a)
	}
	correct(config.Components.Schemas, c.Runs.SectionTypes())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		if a.signed[pattern] {
			mux.ServeHTTP(w, r)
			return
		}
		actor, err := c.Tokens.Actor(r)
		if err == nil && !a.forTenants[pattern] {
			err = actor.Require(access.Viewer)
		}
		if err != nil {
			a.WriteError(w, r, err)
			return
		}
		if pattern == "" {
			unrouted(w, r, mux)
			return
		}
		if err := a.once(w, r.WithContext(context.WithValue(r.Context(), actorKey{}, actor)), actor, pattern, mux); err != nil {
			a.WriteError(w, r, err)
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

// Route describes one.
type Route struct {
	ID, Pattern, Summary string
	// Role is the least that may call it. The operation checks that again; here it spares reading a body in vain.
	Role         access.Role
	Status       int
	MaxBodyBytes int64
	// ForTenants marks one whose operation keeps to the actor's tenant.
	ForTenants bool
}

func TenantRoute(id, pattern, summary string, role access.Role) Route {
	return Route{ID: id, Pattern: pattern, Summary: summary, Role: role, ForTenants: true}
}

type output[T any] struct{ Body T }

// Add has a route call an operation.
func Add[I, O any](a *Router, r Route, call func(context.Context, access.Actor, *I) (O, error)) {
	method, path, _ := strings.Cut(r.Pattern, " ")
	group, _, _ := strings.Cut(path[1:], "/")
	actorOf := func(ctx context.Context) access.Actor {
		actor, _ := ctx.Value(actorKey{}).(access.Actor) // without one, it has no role
		return actor
	}
	a.forTenants[method+" /api"+path] = r.ForTenants
	limit := cmp.Or(r.MaxBodyBytes, defaultBodyBytes)
	a.largestBody = max(a.largestBody, limit)
	huma.Register(a.huma, huma.Operation{
		OperationID: r.ID, Method: method, Path: "/api" + path, Summary: r.Summary, Tags: []string{group},
		Description: fmt.Sprintf("Needs the %s role.", r.Role), DefaultStatus: r.Status,
		MaxBodyBytes: limit, BodyReadTimeout: bodyTimeout, RequestBody: describeFile[I](),
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			request, w := humago.Unwrap(ctx)
			switch err := actorOf(ctx.Context()).RequireInTenant(r.Role); {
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

// AddSigned has a route call an operation that checks a signature, and so needs no token. description says whose signature.
func AddSigned[I, O any](a *Router, r Route, description string, call func(context.Context, *I) (O, error)) {
	method, path, _ := strings.Cut(r.Pattern, " ")
	group, _, _ := strings.Cut(path[1:], "/")
	a.signed[method+" /api"+path] = true
	huma.Register(a.huma, huma.Operation{
		OperationID: r.ID, Method: method, Path: "/api" + path, Summary: r.Summary, Tags: []string{group},
		Description: description, Security: []map[string][]string{{}},
	}, func(ctx context.Context, input *I) (*output[O], error) {
		result, err := call(ctx, input)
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

func (a *Router) problem(ctx context.Context, r Route, err error) error {
	method, _, _ := strings.Cut(r.Pattern, " ")
	status, detail := conceal.Answer(ctx, a.Log.With("route", r.Pattern), method, err)
	redact := a.Redact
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

// BaseURL is where a request has reached the server.
func BaseURL(request *http.Request) string {
	if request.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + request.Host
	}
	return "http://" + request.Host
}
