// Package connection reaches the databases that users name, and Sluice's own on users' behalf.
//
// Users' tables and SQL on Sluice's own database go through a login role of their own, which may read the data tables,
// may read and write the user's tables, and has no right to any other of Sluice's. SET ROLE would not do: one SELECT
// can call set_config and leave it.
//
// The role is granted a table when some work first uses it. Default privileges would cover neither other owners' tables nor
// spare Sluice's next ones. The role's rights are checked at each use, and again before each grant commits.
package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

// KindName is that of the kind Connection.
const KindName = "Connection"

// ErrSecretInSQL is the error of SQL that refers to a secret.
var ErrSecretInSQL = errors.New("it cannot hold a secret: only a Connection's URL can")

// Driver is a kind of server.
type Driver string

// The drivers.
const (
	Postgres   Driver = "postgres"
	MySQL      Driver = "mysql"
	OpenSearch Driver = "opensearch"
	Spark      Driver = "spark"
	Neo4j      Driver = "neo4j"
)

// schemes are those that each driver's URLs may have.
var schemes = map[Driver][]string{
	Postgres:   {"postgres", "postgresql"},
	MySQL:      {"mysql", "mariadb"},
	OpenSearch: {"https", "http"},
	Spark:      {"sc"},
	Neo4j:      {"neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc"},
}

func listed(drivers []Driver) string {
	names := make([]string, len(drivers))
	for i, driver := range drivers {
		names[i] = string(driver)
	}
	return english.WordSeries(names, "or")
}

// Find returns the spec of a Connection, which must have one of those drivers.
func Find(ctx context.Context, resources bun.IDB, name string, drivers ...Driver) (*Spec, error) {
	spec, err := resource.Load[Spec](ctx, resources, KindName, name)
	if err == nil && !slices.Contains(drivers, spec.Driver) {
		err = fault.Invalid.New("connection/%s has the driver %s, and this needs %s", name, spec.Driver, listed(drivers))
	}
	return spec, err
}

// Spec is the spec of a Connection.
type Spec struct {
	Driver Driver      `json:"driver"`
	URL    secret.Text `json:"url"`
}

// Kind is the kind Connection.
func Kind() resource.AnyKind {
	return resource.Kind[Spec]{
		Name: KindName, Writer: access.Admin,
		Check: func(spec *Spec, c *resource.Checker) {
			if schemes[spec.Driver] == nil {
				c.Problem("driver", "%q is not a driver: choose %s", spec.Driver, listed(slices.Sorted(maps.Keys(schemes))))
			} else if err := spec.URL.CheckURL(schemes[spec.Driver]...); err != nil {
				c.Problem("url", "%s", err)
			}
		},
	}
}

// Service keeps this process's pools. They are apart from the engine's, so users' SQL cannot starve it.
type Service struct {
	DB      *bun.DB
	Secrets secret.Store
	// DatabaseURL is Sluice's own. UserSQLURL, if set, names the role for users' SQL there.
	DatabaseURL, UserSQLURL string
	// Zone is that of its sessions. Only Read needs one.
	Zone *time.Location

	mu     sync.Mutex
	pools  map[string]*pgxpool.Pool
	mysqls map[string]*mysqlDatabase
	apart  map[string]*Service

	idle    idleSessions
	checked atomic.Pointer[checkedRole]
}

// Apart returns the service that has pools of its own for that Zone. It is closed with this one.
func (s *Service) Apart(zone *time.Location) *Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.apart[zone.String()] == nil {
		if s.apart == nil {
			s.apart = map[string]*Service{}
		}
		s.apart[zone.String()] = &Service{DB: s.DB, Secrets: s.Secrets, DatabaseURL: s.DatabaseURL, UserSQLURL: s.UserSQLURL, Zone: zone}
	}
	return s.apart[zone.String()]
}

// Postgres returns the pool of a Connection or, for "", that of the users' role on Sluice's own database.
// It grants that role nothing. resources is where to look the name up.
func (s *Service) Postgres(ctx context.Context, resources bun.IDB, name string) (*pgxpool.Pool, error) {
	if name == "" {
		own, err := s.OwnTables(ctx)
		if err != nil {
			return nil, err
		}
		return own.pool, nil
	}
	url, err := s.URL(ctx, resources, name, Postgres)
	if err != nil {
		return nil, err
	}
	return s.pool(ctx, "connection/"+name, url, nil)
}

// URL returns that of a Connection with that driver, with its secrets in it.
func (s *Service) URL(ctx context.Context, resources bun.IDB, name string, driver Driver) (string, error) {
	spec, err := Find(ctx, resources, name, driver)
	if err != nil {
		return "", err
	}
	url, err := s.Secrets.ExpandURL(spec.URL)
	if err != nil {
		return "", fmt.Errorf("connection/%s: %w", name, err)
	}
	return url, nil
}

// Trusted returns a pool on Sluice's own database, with its full rights: only for SQL in which users name no table.
// It connects at its first use.
func (s *Service) Trusted(ctx context.Context) (*pgxpool.Pool, error) {
	return s.cached(ctx, "SLUICE_DATABASE_URL", s.DatabaseURL, nil)
}

// Close closes every pool.
func (s *Service) Close() {
	s.idle.close()
	s.checked.Store(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		pool.Close()
	}
	for _, m := range s.mysqls {
		m.close()
	}
	for _, other := range s.apart {
		other.Close()
	}
	s.pools, s.mysqls = nil, nil
}
