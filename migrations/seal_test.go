package migrations_test

import (
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

// openByDefault makes a role that is granted all that is created, as Supabase's anon is, and in every schema besides.
func openByDefault(t *testing.T, db *bun.DB) (role string) {
	role = newRole(t, db)
	testbed.Exec(t, db, `
		alter default privileges in schema public grant all on tables to ?0; alter default privileges grant all on tables to ?0;
		alter default privileges grant all on sequences to ?0; alter default privileges grant all on functions to ?0;
		alter default privileges grant all on schemas to ?0`, bun.Ident(role))
	return role
}

// reach lists the private objects on which a role has any right, and the record tables that it may write.
func reach(t *testing.T, db *bun.DB, role string) []string {
	return testbed.Value[[]string](t, db, `
		select oid::regclass::text from pg_class where case
			when relnamespace <> 'sluice'::regnamespace then relname in (?1) and has_table_privilege(?0, oid, 'insert, update, delete, truncate, trigger')
			when relkind = 'S' then has_sequence_privilege(?0, oid, 'usage, select, update')
			when relkind = 'r' then has_any_column_privilege(?0, oid, 'select, insert, update') or has_table_privilege(?0, oid, 'delete, truncate') end
		union all select proname from pg_proc where pronamespace = 'sluice'::regnamespace and has_function_privilege(?0, oid, 'execute')
		union all select 'sluice' where has_schema_privilege(?0, 'sluice', 'usage, create')`, role, bun.List(migrations.RecordTables()))
}

func TestDefaultPrivilegesOpenNothingInANewOrARestoredDatabase(t *testing.T) {
	t.Parallel()
	url, restoredURL := testbed.EmptyDatabaseURL(t), testbed.EmptyDatabaseURL(t)
	db, restored := testbed.Open(t, url), testbed.Open(t, restoredURL)
	anon, restoredAnon := openByDefault(t, db), openByDefault(t, restored)
	require.NoError(t, migrations.Apply(t.Context(), db))
	assert.Empty(t, reach(t, db, anon))

	psql, err := ownserver.Psql()
	require.NoError(t, err)
	dump := filepath.Join(t.TempDir(), "sluice.dump")
	for _, command := range [][]string{
		{"pg_dump", "--format=custom", "--file", dump, url},
		{"pg_restore", "--no-owner", "--no-privileges", "--exit-on-error", "--dbname", restoredURL, dump},
	} {
		output, err := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(psql), command[0]), command[1:]...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	require.Contains(t, reach(t, restored, restoredAnon), "sluice.token")
	require.NoError(t, migrations.Apply(t.Context(), restored))
	assert.Empty(t, reach(t, restored, restoredAnon))
	require.NoError(t, migrations.JobTables.Require(t.Context(), restored))
}

func TestAnUpgradeRevokesGrantsOnceAndRecordsThem(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	anon, reader := openByDefault(t, db), newRole(t, db)
	testbed.InstallFirstRelease(t, db, "public")
	testbed.Exec(t, db, `grant select on run, job to ?0; grant select (hash) on token to ?0; grant insert on token to public`, bun.Ident(reader))
	require.NoError(t, migrations.Apply(t.Context(), db))
	assert.Empty(t, reach(t, db, anon))
	assert.Empty(t, reach(t, db, reader))
	assert.True(t, testbed.Value[bool](t, db, `select has_table_privilege(?, 'job', 'select')`, reader))
	assert.Equal(t, "select on table sluice.run; select on table sluice.token",
		testbed.Value[string](t, db, `select detail from sluice.audit_log where action = 'grant.revoke' and target = ?`, "role/"+reader))

	// A later migration closes what it makes, and leaves what the operator has granted since.
	testbed.Exec(t, db, `grant usage on schema sluice to ?0; grant select on sluice.run to ?0; drop table sluice.alarm; create table sluice.alarm ()`, bun.Ident(reader))
	require.NoError(t, migrations.Apply(t.Context(), db))
	assert.Empty(t, reach(t, db, anon))
	assert.ElementsMatch(t, []string{"sluice", "sluice.run"}, reach(t, db, reader))
}

func TestRevokedGrantsAreReportedInTheGivenLog(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	anon := openByDefault(t, db)
	var log strings.Builder
	require.NoError(t, migrations.ApplyAndLog(t.Context(), db, slog.New(slog.NewJSONHandler(&log, nil))))
	assert.Contains(t, log.String(), `"roles":"public, `+anon+`"`)
}
