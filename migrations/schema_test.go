package migrations_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

func TestAnUpgradeMovesThePrivateTables(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"public", `"Our ? data"`} {
		url := testbed.EmptyDatabaseURL(t)
		if home != "public" {
			url += "&search_path=%22Our%20%3F%20data%22,public"
		}
		db := testbed.Open(t, url)
		testbed.Exec(t, db, `create schema if not exists ?`, bun.Safe(home))
		testbed.InstallFirstRelease(t, db, home)
		testbed.Exec(t, db, `
			insert into task (id, type) values ('t', 'say');
			create view waiting as select id from task; create table mine (task_id varchar references task, job_id varchar references job);
			create table installation (mine int)`)
		var starts errgroup.Group
		for range 3 {
			starts.Go(func() error { return migrations.Apply(t.Context(), db) })
		}
		require.NoError(t, starts.Wait())

		assert.ElementsMatch(t, append(migrations.RecordTables(), "mine", "installation"), testbed.Value[[]string](t, db,
			`select tablename from pg_tables where schemaname = current_schema()`))
		assert.Equal(t, home, schemaOf(t, db, "job"))
		assert.Zero(t, testbed.Value[int](t, db, `select count(*) from pg_proc where pronamespace = ?::regnamespace`, home))
		assert.Equal(t, "t", testbed.Value[string](t, db, `table waiting`))
		_, err := db.ExecContext(t.Context(), `insert into mine values ('none')`)
		require.ErrorContains(t, err, "violates foreign key")
		assert.Greater(t, testbed.Value[int](t, db, `select coalesce(max(version), 0) from schema_migration`), 8, "which makes the first release refuse")
	}
}

func TestAnUpgradeIsRefusedWhileAnEarlierReleaseRuns(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	db := testbed.Open(t, url)
	testbed.InstallFirstRelease(t, db, "public")
	testbed.Exec(t, db, `insert into process (id, role, lease_datetime) values ('old', 'worker', now() + '1 hour')`)
	worker, err := pgx.Connect(t.Context(), url+"&application_name=sluice")
	require.NoError(t, err)
	require.ErrorContains(t, migrations.Apply(t.Context(), db), "the process old of an earlier release is still running")

	require.NoError(t, worker.Close(t.Context()))
	testbed.Until(t, "a killed process does not count", func() bool { return migrations.Apply(t.Context(), db) == nil })
}

func TestTwoInstallationsInOneDatabaseAreNeverMixed(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	first, second, third := testbed.Open(t, url+"&search_path=a"), testbed.Open(t, url+"&search_path=b"), testbed.Open(t, url)
	testbed.Exec(t, first, `create schema a; create schema b`)
	testbed.InstallFirstRelease(t, first, "a")
	testbed.InstallFirstRelease(t, first, "b")
	require.NoError(t, migrations.Apply(t.Context(), first))
	require.ErrorContains(t, migrations.Apply(t.Context(), second), "pg_dump --schema=b")
	assert.Equal(t, "b", schemaOf(t, second, "task"))
	require.ErrorContains(t, migrations.Apply(t.Context(), third), "record tables are in the schema a")
}

func TestAnEarlierDefaultSchemaNamedSluiceStaysTheDefault(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	setup := testbed.Open(t, url)
	testbed.Exec(t, setup, `create schema sluice; create table sluice.leads (); grant usage on schema sluice to public; grant select on sluice.leads to public`)
	testbed.InstallFirstRelease(t, setup, "sluice")
	require.NoError(t, setup.Close())
	for range 2 {
		db := testbed.Open(t, url)
		require.NoError(t, migrations.Apply(t.Context(), db))
		assert.Equal(t, "sluice", schemaOf(t, db, "leads"))
		require.NoError(t, migrations.JobTables.Require(t.Context(), db))
		assert.True(t, testbed.Value[bool](t, db, `select has_table_privilege('public', 'leads', 'select') and has_schema_privilege('public', 'sluice', 'usage')`))
	}
}

func TestTheSchemaIsNotTheDefaultOneOfARoleNamedSluice(t *testing.T) {
	t.Parallel()
	url := testbed.DatabaseURL(t) // a copy, which like a restored dump lacks the role's setting
	require.NoError(t, migrations.Apply(t.Context(), testbed.Open(t, url)))
	other, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer other.Close(t.Context())
	var schemas []string
	require.NoError(t, other.QueryRow(t.Context(), `select current_schemas(false)::text[]`).Scan(&schemas))
	assert.Equal(t, []string{"public"}, schemas)
}

func TestAnUnrelatedSchemaNamedSluiceIsRefused(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	testbed.Exec(t, db, `create schema sluice; create table sluice.schema_migration (version int)`)
	require.ErrorContains(t, migrations.Apply(t.Context(), db), "holds the table sluice.schema_migration")
	testbed.Exec(t, db, `alter schema sluice rename to gates`)
	require.NoError(t, migrations.Apply(t.Context(), db))
}

func TestARoleWithFewRightsIsToldWhatToRun(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	admin := testbed.Open(t, url)
	role := newRole(t, admin)
	testbed.Exec(t, admin, `revoke create on schema public from public`)
	db := openAs(t, url, role)

	create := "create schema sluice authorization " + role
	require.ErrorContains(t, migrations.Apply(t.Context(), db), create)
	testbed.Exec(t, admin, create)
	require.NoError(t, migrations.Apply(t.Context(), db))

	grant := "grant create on schema public to " + role
	require.ErrorContains(t, migrations.JobTables.Require(t.Context(), db), grant)
	testbed.Exec(t, admin, grant)
	require.NoError(t, migrations.JobTables.Require(t.Context(), db))
}

func TestAnUpgradeKeepsTheOwner(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	admin := testbed.Open(t, url)
	owner, client := newRole(t, admin), newRole(t, admin)
	testbed.Exec(t, admin, `grant create on schema public to ?`, bun.Ident(owner))
	db := openAs(t, url, owner)
	testbed.InstallFirstRelease(t, db, "public")
	testbed.Exec(t, db, `grant all on all tables in schema public to ?`, bun.Ident(client))

	require.ErrorContains(t, migrations.Apply(t.Context(), openAs(t, url, client)), "only the role "+owner)
	require.NoError(t, migrations.Apply(t.Context(), admin))
	require.NoError(t, migrations.Apply(t.Context(), db))
	assert.Equal(t, []string{owner}, testbed.Value[[]string](t, db, `select distinct tableowner from pg_tables where schemaname = 'sluice'`))
}

func TestAnUpgradedInstallationKeepsItsZone(t *testing.T) {
	t.Parallel()
	for override, want := range map[zone.Name]zone.Name{"": "Asia/Shanghai", "Europe/Oslo": "Europe/Oslo"} {
		db := testbed.FirstRelease(t)
		require.NoError(t, migrations.Apply(t.Context(), db))
		require.NoError(t, installation.InitTimezone(t.Context(), db, override))
		got, err := installation.Timezone(t.Context(), db, "")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
