// Package migrations holds Sluice's schema and brings a database up to it. A released file is never edited:
// a change is a new file with the next number.
//
// The private tables lie in the schema sluice, and the record tables in the default schema. A script names no schema. It runs
// with sluice first on the search path, so what it creates is private, and it finds a record table wherever that is.
//
// It is not part of the promised API.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

//go:embed *.sql
var files embed.FS

// lockSchema is taken for each change to Sluice's tables, their places and their grants.
const lockSchema = `select pg_advisory_xact_lock(hashtext('sluice migrate'))`

// Latest is the schema version that this binary needs.
func Latest() int {
	entries, _ := files.ReadDir(".") // the root of an embedded folder always reads
	return len(entries)
}

// Version is the schema version of db, 0 for a database that Sluice has not touched.
func Version(ctx context.Context, db bun.IDB) (int, error) {
	found, err := locate(ctx, db)
	return found.version, err
}

// Apply runs the migrations that db lacks, all in one transaction: an upgrade that fails leaves a database that the
// earlier release still opens. It then places the record tables whose names are free. Any number of processes may call it at once.
//
// bun's migrator takes no lock and records a migration before running it, so it is not used.
func Apply(ctx context.Context, db *bun.DB) error {
	return ApplyAndLog(ctx, db, slog.New(slog.DiscardHandler))
}

// ApplyAndLog is Apply with a log, in which it warns of the grants that it revokes.
func ApplyAndLog(ctx context.Context, db *bun.DB, log *slog.Logger) error {
	return apply(ctx, db, log, files)
}

func apply(ctx context.Context, db *bun.DB, log *slog.Logger, scripts fs.FS) error {
	names, err := fs.Glob(scripts, "*.sql")
	if err != nil {
		return err
	}
	due, err := workDue(ctx, db, len(names))
	if err != nil {
		return err
	}
	if due {
		var revoked []string
		err := db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) (err error) {
			if err = migrate(ctx, tx, scripts, names); err == nil {
				err = pinSearchPath(ctx, tx)
			}
			if err == nil {
				revoked, err = seal(ctx, tx)
			}
			return err
		})
		if err != nil {
			return err
		}
		if len(revoked) > 0 {
			log.WarnContext(ctx, "closed Sluice's tables to other roles: `sluice audit --action grant.revoke` lists what each held, "+
				"so that you can grant again what it needs", "roles", strings.Join(revoked, ", "))
		}
	}
	return place(ctx, db, JobTables, MemberTagTable, GraphTables)
}

// workDue reports whether a start has anything to change. Most starts have not, and so take no lock.
func workDue(ctx context.Context, db *bun.DB, latest int) (bool, error) {
	found, err := locate(ctx, db)
	if err != nil || found.version < latest {
		return true, nil //nolint:nilerr // another process may be moving the tables, so migrate asks again under the lock
	}
	if err := found.refuseNewer(latest); err != nil {
		return false, err
	}
	if err := refuseOtherPath(ctx, db); err != nil {
		return false, err
	}
	var due bool
	err = db.NewRaw(`select exists (?) or ?`, unsealed(db), bun.Safe(searchPathUnpinned)).Scan(ctx, &due)
	return due, err
}

func migrate(ctx context.Context, tx bun.Tx, scripts fs.FS, names []string) error {
	if _, err := tx.ExecContext(ctx, lockSchema); err != nil {
		return fmt.Errorf("begin to migrate: %w", err)
	}
	found, err := locate(ctx, tx)
	if err != nil {
		return err
	}
	if err := found.refuseNewer(len(names)); err != nil {
		return err
	}
	if found.version < len(names) {
		err = found.inOwnSchema(ctx, tx, func() error {
			for i := found.version; i < len(names); i++ {
				if err := applyOne(ctx, tx, scripts, names[i], i+1); err != nil {
					return fmt.Errorf("migration %s: %w", names[i], err)
				}
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return refuseOtherPath(ctx, tx)
}

func applyOne(ctx context.Context, tx bun.Tx, scripts fs.FS, name string, version int) error {
	script, err := fs.ReadFile(scripts, name)
	if err != nil {
		return err
	}
	// No schema is named, because an earlier release's table is moved by one of the scripts.
	if _, err := tx.ExecContext(ctx, `insert into schema_migration values (?)`, version); err != nil {
		return err
	}
	_, err = tx.Tx.ExecContext(ctx, string(script)) // past bun, which would read each ? as a placeholder
	return err
}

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
