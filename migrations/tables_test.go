package migrations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

// A table that it missed would be taken for the user's, and opened to users' SQL.
func TestTablesAreThoseOfAMigratedDatabase(t *testing.T) {
	t.Parallel()
	assert.ElementsMatch(t, migrations.QualifiedTables(), testbed.Value[[]string](t, testbed.DB(t), `
		select format('%I.%I', table_schema, table_name)::regclass::text from information_schema.tables
		where table_schema not in ('pg_catalog', 'information_schema')`))
}
