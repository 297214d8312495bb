package endpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const (
	// catalogueTTL is how long a server uses a catalogue, counted from just before it was read.
	catalogueTTL   = 100 * time.Millisecond
	refreshTimeout = 3 * time.Second
)

// catalogue is a snapshot of the endpoints and the apps.
type catalogue struct {
	read        time.Time
	fingerprint string
	// connections opens sessions in the time zone that requests use.
	connections *connection.Service
	// endpoints are in the order in which paths are matched: a literal segment comes before a {name}.
	endpoints []*liveEndpoint
	byName    map[string]*liveEndpoint
	apps      map[string]*app
	// codes maps the hash of an app code to its apps. Looking up a hash keeps the code safe from timing attacks.
	codes map[[sha256.Size]byte][]*app
	open  []*app
}

type app struct {
	name   string
	auth   Auth
	grants map[*liveEndpoint]*grant
}

type grant struct {
	Grant
	expires time.Time
	gate    *limit.Gate
}

func (g *grant) valid() bool { return g != nil && (g.expires.IsZero() || time.Now().Before(g.expires)) }

// AwaitServers returns once no server can answer a new request from a catalogue that it read before this call. It does not
// wait in an installation that has never had an endpoint.
func (s *Service) AwaitServers(ctx context.Context) {
	expired := time.After(catalogueTTL)
	var served bool
	if err := s.DB.NewRaw(`select exists (select from sluice.resource where kind = ?)`, kindName).Scan(ctx, &served); err != nil || served {
		<-expired
	}
}

// current returns a catalogue that has not expired. It fails while PostgreSQL is unreachable, since a grant may have been revoked.
func (s *Service) current(ctx context.Context) (*catalogue, error) {
	asked := time.Now()
	if c := s.catalogue.Load(); c != nil && asked.Sub(c.read) < catalogueTTL {
		return c, nil
	}
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	old := s.catalogue.Load()
	if old != nil && asked.Sub(old.read) < catalogueTTL {
		return old, nil
	}
	ctx, cancel := context.WithDeadline(ctx, asked.Add(refreshTimeout)) // includes the wait for the lock, or timeouts would add up in an outage
	defer cancel()
	// Only one refresh runs at a time, so it can use a connection of the engine's, and a burst on the API does not stop the endpoints.
	c, err := s.refresh(connect.WithShare(ctx, connect.Loops), old)
	if failed := s.failing.Swap(err != nil); err != nil && !failed {
		s.Log.WarnContext(ctx, "cannot read the endpoints", "error", err)
	}
	if err != nil {
		return nil, fault.Unavailable.New("the service is unavailable")
	}
	s.catalogue.Store(c)
	return c, nil
}

func (s *Service) refresh(ctx context.Context, old *catalogue) (c *catalogue, err error) {
	const relevant = `kind in (?) and delete_datetime is null`
	kinds, read := bun.List([]string{kindName, appKindName, connection.KindName}), time.Now()
	err = s.DB.RunInTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(ctx context.Context, tx bun.Tx) error {
		var fingerprint string
		err := tx.NewRaw(`select coalesce(md5(string_agg(id || version, ' ' order by id)), '') from sluice.resource where `+relevant, kinds).Scan(ctx, &fingerprint)
		if err != nil {
			return err
		}
		timezone, err := installation.Timezone(ctx, tx, s.Timezone)
		if err != nil {
			return err
		}
		if fingerprint += string(timezone); old != nil && old.fingerprint == fingerprint {
			c = new(*old)
			c.read = read
			return nil
		}
		c = &catalogue{read: read, fingerprint: fingerprint, byName: map[string]*liveEndpoint{}, apps: map[string]*app{}, codes: map[[sha256.Size]byte][]*app{}}
		location, err := timezone.Load()
		if err != nil {
			return err
		}
		c.connections = s.Connections.ForZone(location)
		var resources []*models.Resource
		if err := tx.NewSelect().Model(&resources).Where(relevant, kinds).Order("kind desc", "key").Scan(ctx); err != nil { // apps last
			return err
		}
		for _, r := range resources {
			switch r.Kind {
			case kindName:
				err = s.addEndpoint(ctx, tx, c, r)
			case appKindName:
				err = s.addApp(ctx, c, r)
			}
			if err != nil {
				return err
			}
		}
		slices.SortStableFunc(c.endpoints, func(a, b *liveEndpoint) int {
			return cmp.Compare(wildcard.ReplaceAllString(a.Path, "\xff"), wildcard.ReplaceAllString(b.Path, "\xff"))
		})
		return nil
	})
	return c, err
}

func (s *Service) addEndpoint(ctx context.Context, tx bun.IDB, c *catalogue, r *models.Resource) error {
	e, err := s.newLiveEndpoint(ctx, tx, r)
	if err == nil {
		e.connections = c.connections
		c.endpoints, c.byName[strings.ToLower(r.Name)] = append(c.endpoints, e), e
	}
	return err
}

func (s *Service) addApp(ctx context.Context, c *catalogue, r *models.Resource) error {
	var spec AppSpec
	if err := json.Unmarshal(r.Spec, &spec); err != nil {
		return err
	}
	a := &app{name: r.Name, auth: spec.Auth, grants: map[*liveEndpoint]*grant{}}
	for _, g := range spec.Grants {
		granted := &grant{Grant: g}
		granted.expires, _ = g.Expires.In(c.connections.Zone)
		if g.Rate != nil {
			granted.gate = s.Limiter.OpenRate(r.Key+"/"+strings.ToLower(g.Endpoint), *g.Rate)
		}
		a.grants[c.byName[strings.ToLower(g.Endpoint)]] = granted
	}
	c.apps[strings.ToLower(r.Name)] = a
	code, err := s.Connections.Secrets.Value(cmp.Or(spec.Auth.Code, spec.Auth.Secret))
	switch {
	case err != nil:
		s.Log.WarnContext(ctx, r.Ref()+" cannot be let in: this server lacks "+cmp.Or(spec.Auth.Code, spec.Auth.Secret).Variable())
	case spec.Auth.Type == None:
		c.open = append(c.open, a)
	case spec.Auth.Type == AppCode:
		hash := sha256.Sum256([]byte(strings.TrimSpace(code)))
		c.codes[hash] = append(c.codes[hash], a)
	}
	return nil
}

// route returns the online endpoint for a method and a path, with the path's parameters. If there is none, it returns the methods that the
// path allows.
func (c *catalogue) route(method string, segments []string) (e *liveEndpoint, values paramValues, allowed []string) {
	for _, e := range c.endpoints {
		switch values := e.match(segments); {
		case values == nil:
		case e.Method == method && e.online():
			return e, values, nil
		case e.Method == method: // an offline path does not fall through to one with a {name}
			return nil, nil, nil
		case e.online():
			allowed = append(allowed, e.Method)
		}
	}
	return nil, nil, allowed
}
