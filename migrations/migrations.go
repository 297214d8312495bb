// Package migrations holds Sluice's schema and brings a database up to it. A released file is never edited:
// a change is a new file with the next number.
//
// It is not part of the promised API.
package migrations

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/uptrace/bun"
)

//go:embed *.sql
var files embed.FS

// Latest is the schema version that this binary needs.
func Latest() int {
	entries, _ := files.ReadDir(".") // the root of an embedded folder always reads
	return len(entries)
}

// Version is the schema version of db, 0 for a database that Sluice has not touched.
func Version(ctx context.Context, db bun.IDB) (int, error) {
	var known bool
	if err := db.NewRaw(`select to_regclass('sluice.schema_migration') is not null`).Scan(ctx, &known); err != nil || !known {
		return 0, err
	}
	var version int
	err := db.NewRaw(`select coalesce(max(version), 0) from sluice.schema_migration`).Scan(ctx, &version)
	return version, err
}

// Apply runs the migrations that db lacks, all in one transaction: an upgrade that fails leaves a database that the
// earlier release still opens. Any number of processes may call it at once.
//
// bun's migrator takes no lock and records a migration before running it, so it is not used.
func Apply(ctx context.Context, db *bun.DB) error {
	return apply(ctx, db, files)
}

func apply(ctx context.Context, db *bun.DB, scripts fs.FS) error {
	names, err := fs.Glob(scripts, "*.sql")
	if err != nil {
		return err
	}
	version, err := Version(ctx, db)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if version > len(names) {
		return fmt.Errorf("the database has schema version %d, newer than this binary's %d: upgrade Sluice",
			version, len(names))
	}
	if version == len(names) {
		return nil
	}
	return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock(hashtext('sluice migrate'))`); err != nil {
			return fmt.Errorf("begin to migrate: %w", err)
		}
		return inOwnSchema(ctx, tx, func() error {
			for i := version; i < len(names); i++ {
				script, err := fs.ReadFile(scripts, names[i])
				if err != nil {
					return err
				}
				if err := applyOne(ctx, tx, i+1, string(script)); err != nil {
					return fmt.Errorf("migration %s: %w", names[i], err)
				}
			}
			return nil
		})
	})
}

func applyOne(ctx context.Context, tx bun.Tx, version int, script string) error {
	result, err := tx.ExecContext(ctx, `insert into sluice.schema_migration values (?) on conflict do nothing`, version)
	if err != nil {
		return err
	}
	if inserted, err := result.RowsAffected(); err != nil || inserted == 0 {
		return err // another process applied it while this one waited
	}
	_, err = tx.Tx.ExecContext(ctx, script) // past bun, which would read each ? as a placeholder
	return err
}
