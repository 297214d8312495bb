package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
)

// Migrations returns the SQL of the migrations whose file names match a pattern, in their order.
func Migrations(t testing.TB, pattern string) string {
	t.Helper()
	root, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
		require.NotEqual(t, root, filepath.Dir(root), "the test runs outside the module")
		root = filepath.Dir(root)
	}
	paths, err := filepath.Glob(filepath.Join(root, "migrations", pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "no migration matches %s", pattern)
	var all strings.Builder
	for _, path := range paths {
		script, err := os.ReadFile(path)
		require.NoError(t, err)
		all.Write(script)
	}
	return all.String()
}

// FirstRelease returns a database with the schema of the first release.
func FirstRelease(t testing.TB) *bun.DB {
	t.Helper()
	db := Open(t, EmptyDatabaseURL(t))
	InstallFirstRelease(t, db, "public")
	return db
}

// InstallFirstRelease makes that release's tables in a schema, as its binary did.
func InstallFirstRelease(t testing.TB, db *bun.DB, schema string) {
	t.Helper()
	_, err := db.DB.ExecContext(t.Context(), `set local search_path = `+schema+`;
		create table schema_migration (version int4 primary key, create_datetime timestamptz not null default now());
		insert into schema_migration select generate_series(1, 8);`+Migrations(t, "00[1-8]_*.sql"))
	require.NoError(t, err)
}
