package connection_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
)

func TestUsersSQLReadsTheDataTablesAndNoOtherOfSluices(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create table mine (id text);
		create view tasks as select task.id from sluice.task, mine; create view nested as select * from tasks;
		create materialized view copied as select * from sluice.resource;
		create view jobs as select * from job`)

	data := strings.Fields("job job_source company company_source job_tag job_tag_source company_tag company_tag_source tag member_tag jobs " +
		"graph_node graph_edge")
	denied := []string{
		`select set_config('role', 'sluice', false)`, `set role sluice`, `set session authorization sluice`,
		`reset role; table sluice.task`, `select set_config('role', 'none', true), query_to_xml('table sluice.task', true, true, '')`,
		`create temporary view peek as table sluice.task; table peek`, `select nextval('sluice.audit_log_id_seq')`, `table copied`, `table nested`,
		`update job set name = ''`, `update jobs set name = ''`, `truncate member_tag`, `select pg_read_file('PG_VERSION')`,
	}
	for _, table := range append(migrations.QualifiedTables(), "tasks", "jobs") {
		if slices.Contains(data, table) {
			require.NoError(t, asUser(t, s, "table "+table))
		} else {
			denied = append(denied, "table "+table)
		}
		if table != "tasks" {
			denied = append(denied, "delete from "+table, "insert into "+table+" default values")
		}
	}
	for _, sql := range denied {
		assert.ErrorContains(t, asUser(t, s, sql), "permission denied", sql)
	}
}

func TestUsersSQLReachesATableThatIsCreatedLater(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	require.ErrorContains(t, asUser(t, s, `table crm.task`), "does not exist")
	testbed.Exec(t, s.DB, `
		create schema crm; create table crm.task (id serial, n int generated always as identity, job_id varchar references job);
		create table parts (n int) partition by list (n); create table part partition of parts default`)
	require.NoError(t, asUser(t, s, `
		insert into crm.task default values; update crm.task set id = id + 1; insert into parts select id from crm.task; delete from crm.task`))
	assert.Equal(t, 2, testbed.Value[int](t, s.DB, `table parts`))
}

func TestATableOfANewerReleaseIsNotTakenForTheUsers(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `create table newer (); insert into sluice.schema_migration values (?)`, migrations.Latest()+1)
	require.ErrorContains(t, asUser(t, s, `table newer`), "permission denied")
}

func TestAViewThatIsReplacedDoesNotKeepItsWayIn(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `create view mine as select 1 as n`)
	require.NoError(t, asUser(t, s, `table mine`))
	testbed.Exec(t, s.DB, `create or replace view mine as select 1 as n, spec from sluice.resource`)
	_, err := s.Postgres(t.Context(), s.DB, "")
	require.ErrorContains(t, err, "can reach Sluice's own tables (mine)")
}

func TestANamedRoleWithTooManyRightsIsRefused(t *testing.T) {
	t.Parallel()
	url := testbed.DatabaseURL(t)
	s := newService(t, url)
	for grant, want := range map[string]string{
		`alter role ?0 superuser`:                     "can reach Sluice's own tables",
		`alter role ?0 noinherit; grant sluice to ?0`: "can reach Sluice's own tables",
		`grant pg_read_all_data to ?0`:                "can reach Sluice's own tables",
		`grant select (id) on sluice.task to ?0`:      "(sluice.task)",
		`grant delete on sluice.run to ?0`:            "(sluice.run)",
		`grant update (name) on job to ?0`:            "(job)",
		`alter role ?0 createrole`:                    "(through CREATEROLE)",
		`grant pg_read_server_files to ?0`:            "(through pg_read_server_files)",
	} {
		role := "role_" + models.NewID()
		testbed.Exec(t, s.DB, `create role ?0 login; `+grant, bun.Ident(role))
		s.UserSQLURL = strings.Replace(url, "//sluice@", "//"+role+"@", 1)
		_, err := s.Postgres(t.Context(), s.DB, "")
		require.ErrorContains(t, err, want, grant)
		assert.Equal(t, fault.Forbidden, fault.KindOf(err))
	}
}
