// Package endpoint serves users' queries over HTTP, to the apps that have a grant.
//
// Each server caches the endpoints and apps in a catalogue, so that a request need not read them from Sluice's tables. A catalogue expires
// after a short time. A change of resources waits that long before it returns, so the next request sees the change on every server.
//
// Queries have their own connection pools, so slow ones starve neither the engine nor scripts. Callers never see a database's errors.
package endpoint

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
)

// Prefix is where endpoints are served.
const Prefix = "/data"

// Service serves, lists and tries endpoints.
type Service struct {
	DB *bun.DB
	// Connections provides pools that no other service shares.
	Connections *connection.Service
	// Timezone, if set, overrides the installation's zone.
	Timezone zone.Name
	Limiter  *limit.Limiter
	Log      *slog.Logger
	Redact   func(string) string
	// Answered is called for each request that matched an endpoint. app is "" if no app was identified.
	Answered func(endpoint, app string, status int, took time.Duration)

	refreshing sync.Mutex
	catalogue  atomic.Pointer[catalogue]
	// running has a semaphore for each endpoint. It is kept here, because a query can outlast the catalogue that it started under.
	running sync.Map
	// failing is true during an outage, so that the outage is logged only once.
	failing atomic.Bool
	// noncesPruned is when old nonces were last deleted, in Unix seconds.
	noncesPruned atomic.Int64
}

// Summary is an endpoint, and who may call it.
type Summary struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Method      string `json:"method"`
	// Path includes Prefix.
	Path    string    `json:"path"`
	Online  bool      `json:"online"`
	Params  []Param   `json:"params,omitempty"`
	Callers []Granted `json:"apps" nullable:"false"`
}

// Granted is an app's grant.
type Granted struct {
	App     string      `json:"app"`
	Auth    AuthType    `json:"auth"`
	Expires time.Time   `json:"expires_at,omitzero"`
	Expired bool        `json:"expired"`
	Rate    *limit.Rate `json:"rate,omitempty"`
}

// fresh checks the actor's role, and returns a catalogue that includes every change applied so far.
func (s *Service) fresh(ctx context.Context, actor access.Actor, role access.Role) (*catalogue, error) {
	if err := actor.Require(role); err != nil {
		return nil, err
	}
	return s.refresh(ctx, s.catalogue.Load())
}

// List returns the endpoints, by name.
func (s *Service) List(ctx context.Context, actor access.Actor) ([]Summary, error) {
	c, err := s.fresh(ctx, actor, access.Viewer)
	if err != nil {
		return nil, err
	}
	all := []Summary{}
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		all = append(all, c.summary(c.byName[name]))
	}
	return all, nil
}

// Show returns one endpoint. The name may start with "endpoint/".
func (s *Service) Show(ctx context.Context, actor access.Actor, name string) (Summary, error) {
	c, e, err := s.find(ctx, actor, access.Viewer, name)
	if err != nil {
		return Summary{}, err
	}
	return c.summary(e), nil
}

func (s *Service) find(ctx context.Context, actor access.Actor, role access.Role, name string) (*catalogue, *liveEndpoint, error) {
	c, err := s.fresh(ctx, actor, role)
	if err != nil {
		return nil, nil, err
	}
	name = strings.TrimPrefix(strings.ToLower(name), "endpoint/")
	if c.byName[name] == nil {
		return nil, nil, fault.NotFound.New("there is no endpoint/%s", name)
	}
	return c, c.byName[name], nil
}

func (c *catalogue) summary(e *liveEndpoint) Summary {
	summary := Summary{e.name, e.description, e.Method, Prefix + e.Path, e.online(), e.Params, []Granted{}}
	for _, name := range slices.Sorted(maps.Keys(c.apps)) {
		if a := c.apps[name]; a.grants[e] != nil {
			g := a.grants[e]
			summary.Callers = append(summary.Callers, Granted{a.name, a.auth.Type, g.expires, !g.valid(), g.Rate})
		}
	}
	return summary
}

// Try runs an endpoint's query without an app, even while it is offline. Unlike an app, the actor sees the database's error.
func (s *Service) Try(ctx context.Context, actor access.Actor, name string, params map[string]string) (Page, error) {
	_, e, err := s.find(ctx, actor, access.Operator, name)
	if err != nil {
		return Page{}, err
	}
	values := paramValues{}
	for name, text := range params {
		if i := slices.IndexFunc(e.Params, func(p Param) bool { return strings.EqualFold(p.Name, name) }); i >= 0 && e.param(name) == nil {
			name = e.Params[i].Name // the command line has them in lower case
		}
		values[name] = text
	}
	wanted, err := values.bind(e, e.connections.Zone)
	if err != nil {
		return Page{}, err
	}
	// A database's error can quote a value, so the role's rights are checked now, and not taken from an earlier request.
	unopened := &liveEndpoint{Spec: e.Spec, statement: e.statement, running: e.running, connections: e.connections}
	page, err := unopened.read(ctx, s, wanted)
	if err != nil && fault.KindOf(err) == fault.Internal {
		err = fault.Invalid.New("%w", err)
	}
	return page, err
}
