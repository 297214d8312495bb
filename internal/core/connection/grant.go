package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/migrations"
)

// A GRANT waits for any transaction that has changed the table's row in the catalogue, as TRUNCATE and ALTER TABLE do.
const (
	// shortLockTimeout is time enough for the same grant by another process to commit.
	shortLockTimeout = 50 * time.Millisecond
	// longLockTimeout is one turn of an unbounded wait. Without turns, the server would go on waiting for a caller that has given up.
	longLockTimeout = 2 * time.Second
	// maxGrantConflicts is how often a grant is tried again after another transaction has changed the same object.
	maxGrantConflicts = 10
)

// grantsLock is the key of an advisory lock that a grant holds from its check of the role until its commit.
const grantsLock = `hashtext('sluice grants')`

// neededRights lists the relations $4, the schemas $5 and those on the search path, and with $6 every schema that has a relation.
// Each comes with the statement that grants the role $1 what it lacks there, if Sluice may grant that. A schema that has
// only routines, or only an extension's relations, stays closed: to use it would open whatever is granted to PUBLIC there.
//
// Listing Sluice's own relations is the costly part. It is left out for a relation on which the role lacks nothing.
const neededRights = ours + `, candidates as (
		select id::oid as oid, case
			when has_table_privilege($1::name, id::oid, 'select') and id::oid in (select relation::oid from sluice.record_table where placed) then true
			when (select relkind = 'S' from pg_class where oid = id::oid) then case
				when not has_sequence_privilege($1::name, id::oid, 'usage') then (select bool_and(data) from ours where oid = id::oid) end
			when not (select bool_and(has_table_privilege($1::name, id::oid, privilege)) from unnest('{select, insert, update, delete, truncate}'::text[]) privilege)
				then (select bool_and(data) from ours where oid = id::oid) end as data
		from unnest((select $4::int8[])) id offset 0
	)` + relations + `
	select oid::int8, bool_or(held) as held, coalesce('grant ' || string_agg(privilege, ', ') filter (where grantable and not held) ||
		format(' on %s to %I', oid::regclass, $1::name), '') as statement
	from relations, unnest(rights) privilege, lateral (select
		case when relkind = 'S' then has_sequence_privilege($1::name, oid, privilege) else has_table_privilege($1::name, oid, privilege) end as held,
		case when relkind = 'S' then has_sequence_privilege(oid, privilege || ' with grant option')
			else has_table_privilege(oid, privilege || ' with grant option') end as grantable) state
	group by oid
	union all
	select 0, held and named, case when not held and has_schema_privilege(oid, 'usage with grant option') and exists (
			select from pg_class where relnamespace = pg_namespace.oid and relkind in ('r', 'p', 'v', 'm', 'f', 'S')
				and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = pg_class.oid and deptype = 'e' offset 0)
			offset 0)
		then format('grant usage on schema %I to %I', nspname, $1::name) else '' end
	from pg_namespace, has_schema_privilege($1::name, oid, 'usage') held, lateral (select nspname::text in (select unnest($5::text[])) as named) work
	where (named or nspname = any (current_schemas(false)) or (select $6::bool) and oid in (select relnamespace from pg_class))
		and nspname !~ '^pg_' and nspname <> 'information_schema' and (nspname <> 'sluice' or nspname = any (current_schemas(false)))`

// neededRight is a row of neededRights. The OID of a schema is 0.
type neededRight struct {
	OID       int64 `bun:"oid"`
	Held      bool
	Statement string
}

// grantResult is the result of a call of grant.
type grantResult struct {
	// statements are the grants that were made.
	statements []string
	// held is set if the role had a right on one of the named objects already.
	held bool
}

// grant gives the role the rights that it lacks for some work, as far as Sluice may give them. It skips an object that another transaction is
// changing, unless wait is set and the work names that object itself.
func (o *OwnDatabase) grant(ctx context.Context, needed reach, wait bool) (done grantResult, err error) {
	if !needed.namesAny {
		return done, nil
	}
	rights, err := o.rightsOn(ctx, needed)
	if err != nil {
		return done, err
	}
	for _, right := range rights {
		named := right.OID == 0 || needed.relations[right.OID]
		done.held = done.held || named && right.Held
		if right.Statement == "" {
			continue
		}
		made, err := o.makeGrant(ctx, right.Statement, wait && named)
		if err != nil {
			return done, fmt.Errorf("%s: %w", right.Statement, err)
		} else if made {
			done.statements = append(done.statements, right.Statement)
		}
	}
	return done, nil
}

func (o *OwnDatabase) rightsOn(ctx context.Context, needed reach) (rights []neededRight, err error) {
	err = o.scanPrepared(ctx, &rights, neededRights, o.role, migrations.Tables(), migrations.RecordTables(),
		slices.Collect(maps.Keys(needed.relations)), slices.Collect(maps.Keys(needed.schemas)), needed.anySchema)
	if err != nil {
		return nil, fmt.Errorf("list the rights of the role %s: %w", o.role, err)
	}
	return rights, nil
}

// makeGrant runs one GRANT, and reports whether it took effect.
func (o *OwnDatabase) makeGrant(ctx context.Context, grant string, wait bool) (made bool, err error) {
	timeout := shortLockTimeout
	if wait {
		timeout = longLockTimeout
	}
	for {
		err = retryConflicts(func() (err error) {
			made, err = o.commitGrant(ctx, grant, timeout)
			return err
		})
		switch failure, answered := errors.AsType[*pgconn.PgError](err); {
		case !answered:
			return made, err
		case failure.Code == pgerrcode.LockNotAvailable && wait:
		case failure.Code == pgerrcode.LockNotAvailable, failure.Code == pgerrcode.UndefinedTable, failure.Code == pgerrcode.InvalidSchemaName:
			return false, nil // if the work does need the object, its own statement says so
		default:
			return false, err
		}
	}
}

// retryConflicts calls change again while it fails because another transaction has changed or created the same row of the catalogue.
// PostgreSQL reports the first as an internal error, "tuple concurrently updated", and the second as a duplicate.
func retryConflicts(change func() error) error {
	for conflicts := 0; ; conflicts++ {
		err := change()
		failure, answered := errors.AsType[*pgconn.PgError](err)
		if !answered || conflicts == maxGrantConflicts ||
			!slices.Contains([]string{pgerrcode.InternalError, pgerrcode.UniqueViolation, pgerrcode.DuplicateSchema}, failure.Code) {
			return err
		}
	}
}

// commitGrant gives each GRANT a transaction of its own, so that no table is held up while Sluice waits for another.
func (o *OwnDatabase) commitGrant(ctx context.Context, grant string, lockTimeout time.Duration) (made bool, err error) {
	err = o.service.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		// This comes after the listing, in which a table of a newer release would have been taken for the user's.
		if version, err := migrations.Version(ctx, tx); err != nil || version != migrations.Latest() {
			return err
		}
		// This goes past bun, which would read a ? in a name.
		_, err := tx.Tx.ExecContext(ctx, fmt.Sprintf(`set local lock_timeout = %d; %s; set local lock_timeout = 0; select pg_advisory_xact_lock(%s)`,
			lockTimeout.Milliseconds(), grant, grantsLock))
		if err != nil {
			return err
		}
		made = true
		return checkRights(ctx, tx.Tx, o.role) // a view may have been replaced since the listing
	})
	return made && err == nil, err
}
