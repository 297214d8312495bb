package connection

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/core/statement"
)

// OwnDatabase is Sluice's own database, used under the users' role.
type OwnDatabase struct {
	postgresDatabase
	service *Service
	// role is the name that the server knows, which behind a pooler may not be the one that logs in.
	role string
	// login is the check of the role that this database relies on.
	login *checkedRole
	// reached lists the objects behind the SQL that this database was opened for.
	reached reach

	// checking lets pages that bring the same new digest of the views share one check.
	checking sync.Mutex
	// checked is the digest of the views with which the role last passed its check.
	checked atomic.Pointer[string]
}

// Pool returns the pool of the users' role.
func (o *OwnDatabase) Pool() *pgxpool.Pool { return o.pool }

// roleCheckInterval is how long runs rely on a check of the role, which costs as much as all the rest of a short script. This adds no risk: a
// right that is granted just after a check is open to a running script too.
const roleCheckInterval = time.Second

// checkedRole is the users' role, once it has logged in and passed its check.
type checkedRole struct {
	name  string
	pool  *pgxpool.Pool
	began time.Time
	// hasWorkspace is set once OpenWorkspace has succeeded since the check.
	hasWorkspace atomic.Bool
}

// openOwn logs in as the users' role, refuses it if it has too many rights, and grants it what those names need.
func (s *Service) openOwn(ctx context.Context, names statement.Names, wait bool) (*OwnDatabase, error) {
	began := time.Now()
	pool, name, err := s.userPool(ctx)
	if err == nil {
		err = checkRights(ctx, s.DB.DB, name)
	}
	if err != nil {
		s.checked.Store(nil)
		return nil, err
	}
	role := &checkedRole{name: name, pool: pool, began: began}
	s.checked.Store(role)
	return s.openOwnAs(ctx, role, names, wait)
}

// openOwnAs grants a role that has been checked what those names need.
func (s *Service) openOwnAs(ctx context.Context, role *checkedRole, names statement.Names, wait bool) (own *OwnDatabase, err error) {
	own = &OwnDatabase{postgresDatabase: postgresDatabase{role.pool}, service: s, role: role.name, login: role}
	if own.reached, err = own.reachOf(ctx, names); err != nil {
		return nil, err
	}
	if _, err := own.grant(ctx, own.reached, wait); err != nil {
		return nil, err
	}
	if err := own.refuseSkipping(ctx); err != nil {
		return nil, err
	}
	return own, nil
}

// OwnTables returns Sluice's own database for reading some tables, each given as NAME or SCHEMA.NAME without quotes.
func (s *Service) OwnTables(ctx context.Context, tables ...string) (*OwnDatabase, error) {
	var names statement.Names
	for _, table := range tables {
		names.Objects = append(names.Objects, statement.Object{Name: table})
		for i := range table { // any dot may be the one after the schema
			if name, dotted := strings.CutPrefix(table[i:], "."); dotted {
				names.Objects, names.Schemas = append(names.Objects, statement.Object{Schema: table[:i], Name: name}), append(names.Schemas, table[:i])
			}
		}
	}
	return s.openOwn(ctx, names, true)
}
