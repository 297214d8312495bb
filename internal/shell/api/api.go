// Package api is the frame of the HTTP API under /api, with the routes of the core. A feature adds its own through [Add].
// Every route is a thin caller of the same operation as the command line.
//
// Every route needs a token, except those that check a signature. Lists are paged by key, and errors are problem details (RFC 9457).
package api

import (
	"cmp"
	"context"
	"encoding/json"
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
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/core/token"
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
	fixSchemas(config.Components.Schemas, c.Runs.SectionTypes())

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
			writeNoRoute(w, r, mux)
			return
		}
		if err := a.serveIdempotent(w, r.WithContext(context.WithValue(r.Context(), actorKey{}, actor)), actor, pattern, mux); err != nil {
			a.WriteError(w, r, err)
		}
	})
}

// Route describes a route for the router and the OpenAPI document.
type Route struct {
	ID, Pattern, Summary string
	// Role is the least that may call it. The operation checks the role again; this check avoids reading a body for nothing.
	Role         access.Role
	Status       int
	MaxBodyBytes int64
	// ForTenants opens it to guest tenants. Its operation must keep to the actor's tenant.
	ForTenants bool
}

// TenantRoute returns a route that is open to guest tenants.
func TenantRoute(id, pattern, summary string, role access.Role) Route {
	return Route{ID: id, Pattern: pattern, Summary: summary, Role: role, ForTenants: true}
}

type output[T any] struct{ Body T }

// operation describes the route to huma.
func (r Route) operation() huma.Operation {
	method, path, _ := strings.Cut(r.Pattern, " ")
	group, _, _ := strings.Cut(path[1:], "/")
	return huma.Operation{OperationID: r.ID, Method: method, Path: "/api" + path, Summary: r.Summary, Tags: []string{group}, DefaultStatus: r.Status}
}

// Add adds a route that needs a token, and calls an operation as the token's actor.
func Add[I, O any](a *Router, r Route, call func(context.Context, access.Actor, *I) (O, error)) {
	op := r.operation()
	op.Description, op.RequestBody = fmt.Sprintf("Needs the %s role.", r.Role), describeFile[I]()
	op.MaxBodyBytes, op.BodyReadTimeout = cmp.Or(r.MaxBodyBytes, defaultBodyBytes), bodyTimeout
	op.Middlewares = huma.Middlewares{r.checkRequest}
	a.forTenants[op.Method+" "+op.Path] = r.ForTenants
	a.largestBody = max(a.largestBody, op.MaxBodyBytes)
	register(a, r, op, func(ctx context.Context, input *I) (O, error) { return call(ctx, actorOf(ctx), input) })
}

// AddSigned adds a route that needs no token, because its operation checks a signature. description says whose signature.
func AddSigned[I, O any](a *Router, r Route, description string, call func(context.Context, *I) (O, error)) {
	op := r.operation()
	op.Description, op.Security = description, []map[string][]string{{}}
	a.signed[op.Method+" "+op.Path] = true
	register(a, r, op, call)
}

func register[I, O any](a *Router, r Route, op huma.Operation, call func(context.Context, *I) (O, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, input *I) (*output[O], error) {
		result, err := call(ctx, input)
		if err != nil {
			return nil, a.problem(ctx, r, err)
		}
		return &output[O]{result}, nil
	})
}

func actorOf(ctx context.Context) access.Actor {
	actor, _ := ctx.Value(actorKey{}).(access.Actor) // the zero actor has no role
	return actor
}

// checkRequest refuses a request by its role or the size of its body, before huma reads the body.
func (r Route) checkRequest(ctx huma.Context, next func(huma.Context)) {
	request, w := humago.Unwrap(ctx)
	op, limit := ctx.Operation(), cmp.Or(r.MaxBodyBytes, defaultBodyBytes)
	switch err := actorOf(ctx.Context()).RequireInTenant(r.Role); {
	case err != nil:
		WriteProblem(w, http.StatusForbidden, err.Error())
	case request.ContentLength > limit:
		WriteProblem(w, http.StatusRequestEntityTooLarge, bodyTooLarge(limit).Error())
	case op.Method != http.MethodGet && op.RequestBody == nil && hasContent(request.Body):
		// huma would ignore the body, so a dry_run in it would start a real run.
		WriteProblem(w, http.StatusUnprocessableEntity, "this route takes no body: its parameters go in the query")
	default:
		next(ctx)
	}
}

// hasContent reports whether a body is more than the {} or null that clients send in place of none.
func hasContent(body io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(body, 64)) // one that breaks off is judged by what came
	return !slices.Contains([]string{"", "{}", "null"}, strings.Join(strings.Fields(string(head)), ""))
}

// BaseURL returns the scheme and host at which a request reached the server.
func BaseURL(request *http.Request) string {
	if request.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + request.Host
	}
	return "http://" + request.Host
}
