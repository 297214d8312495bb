package migrations

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

// installations lists the sets of Sluice's tables that a session can see: the set in the schema sluice, and the set that an earlier release
// would find on the search path. An application's own schema_migration is left out, since it has no such tables beside it.
const installations = `
	select quote_ident(nspname) as schema, relowner::regrole::text as owner, quote_ident(current_user) as role,
		has_schema_privilege(relnamespace, 'usage') and has_table_privilege(versions.oid, 'select') as readable
	from pg_class versions join pg_namespace on pg_namespace.oid = relnamespace
	where relname = 'schema_migration' and relkind = 'r' and (nspname = 'sluice' or pg_table_is_visible(versions.oid)) and (
		select count(*) from pg_class
		where relnamespace = versions.relnamespace and relname in ('task_attempt', 'task_data_merge', 'pipeline_table')) = 3
	order by nspname <> 'sluice'`

// installation says where a database has Sluice's private tables. Its names are quoted. It is zero if the database has none.
type installation struct {
	Schema string
	// Owner owns the tables, and Role is the session's.
	Owner, Role string
	Readable    bool
	version     int
}

func locate(ctx context.Context, db bun.IDB) (installation, error) {
	var all []installation
	if err := db.NewRaw(installations).Scan(ctx, &all); err != nil {
		return installation{}, fmt.Errorf("find Sluice's tables: %w", err)
	}
	if len(all) == 0 {
		return installation{}, nil
	}
	if len(all) > 1 {
		return installation{}, fault.Conflict.New("the schema %s holds a second installation of Sluice, and a database can have only one: "+
			"copy it to a database of its own with `pg_dump --schema=%[1]s`, and point SLUICE_DATABASE_URL at that", all[1].Schema)
	}
	found := all[0]
	if !found.Readable {
		return installation{}, fault.Forbidden.New("Sluice's tables are closed to the role %s. To let it enqueue tasks, run as %s: %s. "+
			"To let it do all that Sluice does, run: grant %[2]s to %[1]s", found.Role, found.Owner, ClientGrants(found.Role))
	}
	if err := db.NewRaw(`select coalesce(max(version), 0) from ?.schema_migration`, bun.Safe(found.Schema)).Scan(ctx, &found.version); err != nil {
		return installation{}, fmt.Errorf("read the schema version: %w", err)
	}
	return found, nil
}

func (i installation) refuseNewer(latest int) error {
	if i.version > latest {
		return fmt.Errorf("the database has schema version %d, newer than this binary's %d: upgrade Sluice", i.version, latest)
	}
	return nil
}

// refuseOtherPath refuses a session whose search path leads to none of the record tables. Earlier releases took such a path to
// mean an installation of its own, so it must not silently join this one.
func refuseOtherPath(ctx context.Context, db bun.IDB) error {
	var schema string
	err := db.NewRaw(`
		select case when not bool_or(nspname = any (current_schemas(false))) then min(quote_ident(nspname)) end
		from sluice.record_table join pg_class on pg_class.oid = relation join pg_namespace on pg_namespace.oid = relnamespace
		where placed`).Scan(ctx, &schema)
	if err != nil || schema == "" {
		return err
	}
	return fault.Conflict.New("this database has an installation of Sluice whose record tables are in the schema %s, which this role does not search. "+
		"To use it, put %[1]s in the search_path of SLUICE_DATABASE_URL. A second installation needs a database of its own", schema)
}
