package migrations

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

// inOwnSchema calls migrate as the owner of Sluice's tables, with the schema sluice first on the search path.
func (i installation) inOwnSchema(ctx context.Context, tx bun.Tx, migrate func() error) error {
	var session struct{ Path, Schemas, Role string }
	err := tx.NewRaw(`
		select current_setting('search_path') as path, current_setting('role') as role,
			array_to_string(array(select quote_ident(name) from unnest('sluice'::name || current_schemas(false)) name), ', ') as schemas`).
		Scan(ctx, &session)
	if err != nil {
		return fmt.Errorf("read the search path: %w", err)
	}
	if i.version > 0 {
		if err := i.refuseUpgrade(ctx, tx); err != nil {
			return err
		}
	}
	if i.Schema != Schema {
		if err := i.createSchema(ctx, tx); err != nil {
			return err
		}
	}
	enter := bun.SafeQuery(`set local search_path = ?`, bun.Safe(session.Schemas))
	if i.Owner != i.Role { // or an administrator's upgrade would make tables that Sluice's own role cannot use
		enter = bun.SafeQuery(`?; set local role ?`, enter, bun.Safe(i.Owner))
	}
	if _, err := tx.ExecContext(ctx, `?`, enter); err != nil {
		return fmt.Errorf("enter the schema sluice: %w", err)
	}
	if i.Schema == "" {
		_, err := tx.ExecContext(ctx, `create table sluice.schema_migration (version int4 primary key, create_datetime timestamptz not null default now())`)
		if err != nil {
			return fmt.Errorf("create the table of migrations: %w", err)
		}
	}
	if err := migrate(); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `select set_config('role', ?, true), set_config('search_path', ?, true)`, session.Role, session.Path)
	return err
}

// runningProcess names a process of the earlier release that is still at work. One that was killed keeps its lease for a while,
// but has no session. A session that waits for an advisory lock is that of another process that has come to upgrade.
const runningProcess = `
	select min(id) from ?.process where lease_datetime > now() and exists (
		select from pg_stat_activity
		where datname = current_database() and pid <> pg_backend_pid() and wait_event is distinct from 'advisory'
			and application_name in ('sluice', current_setting('application_name')))`

// refuseUpgrade refuses a role that does not own the tables, and a database that an earlier release is working on. That release
// would go on with its own rules, or take an application's table for the one of that name that has moved.
func (i installation) refuseUpgrade(ctx context.Context, tx bun.Tx) error {
	var owns bool
	if err := tx.NewRaw(`select pg_has_role(?::regrole, 'usage')`, i.Owner).Scan(ctx, &owns); err != nil {
		return err
	}
	if !owns {
		return fault.Forbidden.New("the database needs an upgrade, which only the role %s can make: run any command of Sluice as that role first", i.Owner)
	}
	var running string
	if err := tx.NewRaw(runningProcess, bun.Safe(i.Schema)).Scan(ctx, &running); err != nil || running == "" {
		return err
	}
	return fault.Conflict.New("the database needs an upgrade, but the process %s of an earlier release is still running: "+
		"stop every such process, and start again. One that was killed counts until its SLUICE_LEASE has run out", running)
}

// createSchema makes the schema sluice, or checks that an empty one, which an administrator has made, can be used.
func (i installation) createSchema(ctx context.Context, tx bun.Tx) error {
	var schema struct {
		Owner, Content           string
		Found, Usable, MayCreate bool
	}
	err := tx.NewRaw(`
		select owner::text, pg_namespace.oid is not null as found, has_database_privilege(current_database(), 'create') as may_create,
			has_schema_privilege(owner, pg_namespace.oid, 'usage') and has_schema_privilege(owner, pg_namespace.oid, 'create') as usable, (
				select min(pg_describe_object(classid, objid, 0)) from pg_depend
				where refclassid = 'pg_namespace'::regclass and refobjid = pg_namespace.oid and deptype = 'n') as content
		from coalesce(nullif(?, ''), quote_ident(current_user)) name, cast(name as regrole) owner left join pg_namespace on nspname = 'sluice'`,
		i.Owner).Scan(ctx, &schema)
	switch {
	case err != nil:
		return fmt.Errorf("look for the schema sluice: %w", err)
	case schema.Content != "":
		return fault.Conflict.New("Sluice needs the schema sluice for its own tables, but that holds the %s: "+
			"move what is there, or run: alter schema sluice rename to NEW_NAME", schema.Content)
	case schema.Found && !schema.Usable:
		return fault.Forbidden.New("the role %s may not create tables in the schema sluice. Have an administrator run: alter schema sluice owner to %[1]s", schema.Owner)
	case schema.Found:
		return nil
	case !schema.MayCreate:
		return fault.Forbidden.New("the role %s may not create the schema sluice. Have an administrator run: create schema sluice authorization %[1]s", schema.Owner)
	}
	if _, err := tx.ExecContext(ctx, `create schema sluice authorization ?`, bun.Safe(schema.Owner)); err != nil {
		return fmt.Errorf("create the schema sluice: %w", err)
	}
	return nil
}

// searchPathUnpinned is true for a role named sluice whose sessions begin with "$user" on their path, where this session has taken it off.
const searchPathUnpinned = `(
	session_user = 'sluice' and (select reset_val ~ '\$user' and setting !~ '\$user' from pg_settings where name = 'search_path')
	and not exists (
		select from pg_db_role_setting join pg_database on pg_database.oid = setdatabase, unnest(setconfig) setting
		where datname = current_database() and setrole = to_regrole('sluice') and setting ~ '^search_path=' and setting !~ '\$user'))`

// pinSearchPath keeps the schema sluice from becoming the default one of a role of that name, in psql and every other client.
// A dump does not hold this setting, so each start checks it.
func pinSearchPath(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, `
		do $$ begin
			if ? then
				execute format('alter role sluice in database %I set search_path from current', current_database());
			end if;
		end $$`, bun.Safe(searchPathUnpinned))
	if err != nil {
		return fmt.Errorf("set the search path of the role sluice: %w", err)
	}
	return nil
}
