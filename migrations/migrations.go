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
