// Package connection has the kind Connection, and runs users' SQL on the databases that users name and on Sluice's own.
//
// On Sluice's own database, users' SQL runs under a separate login role, the users' role. That role may read the record tables, may read and
// write the user's tables, and has no right on Sluice's private tables. SET ROLE would not be enough, because one SELECT can call set_config
// and leave the role.
//
// The role is granted a table when some work first uses it. Default privileges would miss other owners' tables, and would open Sluice's future
// tables. The role's rights are checked when it is used, and again before each grant commits.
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
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/secret"
)

// KindName is the name of the kind Connection.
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

// schemes lists the URL schemes that each driver accepts.
var schemes = map[Driver][]string{
	Postgres:   {"postgres", "postgresql"},
	MySQL:      {"mysql", "mariadb"},
	OpenSearch: {"https", "http"},
	Spark:      {"sc"},
	Neo4j:      {"neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc"},
}

func driverList(drivers []Driver) string {
	names := make([]string, len(drivers))
	for i, driver := range drivers {
		names[i] = string(driver)
	}
	return english.WordSeries(names, "or")
}

// Find returns the spec of a Connection, which must have one of the given drivers.
func Find(ctx context.Context, resources bun.IDB, name string, drivers ...Driver) (*Spec, error) {
	spec, err := resource.Load[Spec](ctx, resources, KindName, name)
	if err == nil && !slices.Contains(drivers, spec.Driver) {
		err = fault.Invalid.New("connection/%s has the driver %s, and this needs %s", name, spec.Driver, driverList(drivers))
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
				c.Problem("driver", "%q is not a driver: choose %s", spec.Driver, driverList(slices.Sorted(maps.Keys(schemes))))
			} else if err := spec.URL.CheckURL(schemes[spec.Driver]...); err != nil {
				c.Problem("url", "%s", err)
			}
		},
	}
}

// Service keeps this process's pools for users' SQL. They are separate from the engine's pool, so users' SQL cannot starve the engine.
type Service struct {
	DB      *bun.DB
	Secrets secret.Store
	// DatabaseURL leads to Sluice's own database. UserSQLURL, if set, logs in there as the users' role.
	DatabaseURL, UserSQLURL string
	// Zone is the time zone of the pools' sessions. Only Database.Read needs one.
	Zone *time.Location

	mu     sync.Mutex
	pools  map[string]*pgxpool.Pool
	mysqls map[string]*mysqlDatabase
	byZone map[string]*Service

	idle    idleSessions
	checked atomic.Pointer[checkedRole]
}

// ForZone returns a service with separate pools, whose sessions are in the given zone. It is closed when s is.
func (s *Service) ForZone(zone *time.Location) *Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byZone[zone.String()] == nil {
		if s.byZone == nil {
			s.byZone = map[string]*Service{}
		}
		s.byZone[zone.String()] = &Service{DB: s.DB, Secrets: s.Secrets, DatabaseURL: s.DatabaseURL, UserSQLURL: s.UserSQLURL, Zone: zone}
	}
	return s.byZone[zone.String()]
}

// Postgres returns the pool of a Connection, whose name it looks up in resources. For "", it returns the pool of the users' role on Sluice's
// own database, and grants that role nothing.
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

// URL returns the URL of a Connection, with its secrets expanded. The Connection must have the given driver.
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

// Trusted returns a pool on Sluice's own database with Sluice's full rights. Use it only for SQL in which users name no table.
func (s *Service) Trusted(ctx context.Context) (*pgxpool.Pool, error) {
	return s.cachedPool(ctx, "SLUICE_DATABASE_URL", s.DatabaseURL, nil)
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
	for _, other := range s.byZone {
		other.Close()
	}
	s.pools, s.mysqls = nil, nil
}

// Database returns the database of a Connection, whose name it looks up in resources. For "", it returns Sluice's own database under
// the users' role, which is granted the tables that sql uses.
func (s *Service) Database(ctx context.Context, resources bun.IDB, name, sql string) (Database, error) {
	if name == "" {
		return asDatabase(s.openOwn(ctx, statement.NamesIn(sql), false))
	}
	dialect, err := DialectOf(ctx, resources, name)
	if err != nil {
		return nil, err
	}
	if dialect == statement.MySQL {
		return s.mysql(ctx, resources, name)
	}
	pool, err := s.Postgres(ctx, resources, name)
	return asDatabase(postgresDatabase{pool}, err)
}

// asDatabase returns a nil interface with an error, and not one that holds an unusable value.
func asDatabase(database Database, err error) (Database, error) {
	if err != nil {
		return nil, err
	}
	return database, nil
}

// DatabaseForRun is Database for the SQL of a run, of which thousands may start together. On Sluice's own database, it relies on
// a check of the role that is less than roleCheckInterval old.
func (s *Service) DatabaseForRun(ctx context.Context, resources bun.IDB, name, sql string) (Database, error) {
	if role := s.checked.Load(); name == "" && role != nil && time.Since(role.began) <= roleCheckInterval {
		return asDatabase(s.openOwnAs(ctx, role, statement.NamesIn(sql), false))
	}
	return s.Database(ctx, resources, name, sql)
}
