package migrations_test

import (
	"strings"
	"testing"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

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
