package migrations_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// firstRelease returns a database with the schema of the first release.
func firstRelease(t *testing.T) *bun.DB {
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	installFirstRelease(t, db, "public")
	return db
}

// installFirstRelease makes that release's tables in a schema, as its binary did.
func installFirstRelease(t *testing.T, db *bun.DB, schema string) {
	names, err := filepath.Glob("00[1-8]_*.sql")
	require.NoError(t, err)
	all := `set local search_path = ` + schema + `;
		create table schema_migration (version int4 primary key, create_datetime timestamptz not null default now());
		insert into schema_migration select generate_series(1, 8);`
	for _, name := range names {
		script, err := os.ReadFile(name)
		require.NoError(t, err)
		all += string(script)
	}
	_, err = db.DB.ExecContext(t.Context(), all)
	require.NoError(t, err)
}

// newRole makes a role that can log in. Roles are the whole server's, so each has a name of its own.
func newRole(t *testing.T, db *bun.DB) string {
	role := "role_" + strings.ToLower(models.NewID())
	testbed.Exec(t, db, `create role ? login`, bun.Ident(role))
	return role
}

func openAs(t *testing.T, url, role string) *bun.DB {
	return testbed.Open(t, strings.Replace(url, "//sluice@", "//"+role+"@", 1))
}

func schemaOf(t *testing.T, db *bun.DB, table string) string {
	return testbed.Value[string](t, db, `select relnamespace::regnamespace::text from pg_class where oid = to_regclass(?)`, table)
}
