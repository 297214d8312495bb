package connection

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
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

// viewsDigest changes whenever a view is created, replaced or dropped. A view's query is a row of pg_rewrite, and the
// rows from 16384 on are not PostgreSQL's own.
const viewsDigest = `
	select coalesce(pg_catalog.sum(pg_catalog.hashtextextended(xmin::text, oid::int8)), 0)::text from pg_catalog.pg_rewrite where oid >= 16384`

// ErrViewsChanged says that a page's rows must be discarded, because the views changed while they were being checked.
// The page can be read again at once.
var ErrViewsChanged = fault.Unavailable.New("the database's views keep changing: try again")

// Read reads a page, and checks the role again if the views have changed.
//
// A view keeps its grants when it is replaced, so a view that the role may read can start to show a private table at any moment. Checking the
// role's rights takes too long to do for each page. So each page also selects the digest of the views that it was read through, and the rights
// are checked again only if that digest is new.
func (o *OwnDatabase) Read(ctx context.Context, page Page, each func([]byte)) error {
	// The transaction still locks the views that it has read, so this is the digest of those very views.
	seen, err := o.readThen(ctx, page, each, viewsDigest)
	if err == nil {
		return o.check(ctx, seen)
	}
	if CauseOf(err) == Rights {
		// If the same query succeeds later, somebody has granted the role a right, which it may not be allowed to have.
		o.checked.Store(nil)
	}
	return err
}

// check refuses rows that were read through views with the digest seen, if the role could reach too much through those views.
func (o *OwnDatabase) check(ctx context.Context, seen string) error {
	passed := func() bool {
		checked := o.checked.Load()
		return checked != nil && *checked == seen
	}
	if passed() {
		return nil
	}
	o.checking.Lock()
	defer o.checking.Unlock()
	if passed() {
		return nil
	}
	// A grant that was checked against the earlier views must commit first, or this check would miss it.
	if _, err := o.service.DB.ExecContext(ctx, `select pg_advisory_xact_lock_shared(`+grantsLock+`)`); err != nil {
		return err
	}
	if err := checkRights(ctx, o.service.DB.DB, o.role); err != nil {
		return err
	}
	var now string
	if err := o.service.DB.NewRaw(viewsDigest).Scan(ctx, &now); err != nil {
		return err
	}
	if now != seen {
		return ErrViewsChanged
	}
	o.checked.Store(&seen)
	return nil
}

// Workspace is the schema in which scripts on Sluice's own database may create objects. It must not be on Sluice's search path, because a
// function there could be picked in place of one that the engine calls.
const Workspace = "workspace"

// workspaceDue says whether the role $1 lacks the schema $2 and Sluice may give it that, and names Sluice's user.
const workspaceDue = `
	select coalesce(
		(select not has_schema_privilege($1::name, oid, 'create') and pg_has_role(nspowner, 'usage') from pg_namespace where nspname = $2::name),
		has_database_privilege(current_database(), 'create')), current_user::text`

// OpenWorkspace creates that schema for the users' role, if Sluice may. Sluice's own user gets all rights on the tables that are created
// there, because its backups would fail otherwise.
func (o *OwnDatabase) OpenWorkspace(ctx context.Context) error {
	if o.login.hasWorkspace.Load() {
		return nil
	}
	err := o.grantWorkspace(ctx)
	o.login.hasWorkspace.Store(err == nil)
	return err
}

func (o *OwnDatabase) grantWorkspace(ctx context.Context) error {
	var (
		due   bool
		owner string
	)
	ask := func(db rowQuerier) error {
		return db.QueryRowContext(ctx, workspaceDue, connect.Prepared, o.role, Workspace).Scan(&due, &owner)
	}
	if err := ask(o.service.DB.DB); err != nil || !due {
		return err
	}
	open := func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, lockRole); err != nil {
			return err
		}
		if err := ask(tx.Tx); err != nil || !due {
			return err
		}
		_, err := o.pool.Exec(ctx, `alter default privileges grant all on tables to `+connect.QuoteName(owner)+
			`; alter default privileges grant all on sequences to `+connect.QuoteName(owner))
		if err == nil {
			_, err = tx.Tx.ExecContext(ctx, `create schema if not exists `+Workspace+`; grant usage, create on schema `+Workspace+` to `+connect.QuoteName(o.role))
		}
		return err
	}
	// A conflict is possible, because work that names the schema is granted USAGE on it without lockRole.
	return retryConflicts(func() error { return o.service.DB.RunInTx(ctx, nil, open) })
}
