package connection_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/testbed"
)

// begin starts a script's transaction on Sluice's own database.
func begin(t *testing.T, s *connection.Service, sql string, zone *time.Location) (connection.Database, connection.Session, []statement.Statement) {
	t.Helper()
	database, err := s.DatabaseForRun(t.Context(), s.DB, "", sql)
	require.NoError(t, err, sql)
	statements, err := statement.Postgres.Script(sql)
	require.NoError(t, err, sql)
	session, err := database.Begin(t.Context(), connection.Transaction{Zone: cmp.Or(zone, time.UTC), Statements: statements})
	require.NoError(t, err, sql)
	return database, session, statements
}

// runScript runs SQL as a script does, and then the statement end unless that is "". It returns the last row, or the error's text.
func runScript(t *testing.T, s *connection.Service, sql, end string, zone *time.Location) (last []string) {
	t.Helper()
	database, session, statements := begin(t, s, sql, zone)
	defer session.End(t.Context())
	for _, each := range statements {
		err := connection.GrantingInTransaction(t.Context(), database, session, each, func() error {
			rows, err := connection.Query(t.Context(), session, each.SQL)
			if len(rows) > 0 {
				last = rows[len(rows)-1]
			}
			return err
		})
		if err != nil {
			return []string{err.Error()}
		}
	}
	if end != "" {
		_, err := connection.Query(t.Context(), session, end)
		require.NoError(t, err, sql)
	}
	return last
}

func usersRole(t *testing.T, s *connection.Service) string {
	t.Helper()
	return testbed.Value[string](t, s.DB, `select 'sluice_user_sql_' || left(md5(current_database() || ' ' || current_user), 8)`)
}

// sessionState is all that a script could notice of an earlier one.
const sessionState = `
	select current_user, current_setting('search_path'), current_setting('timezone'), current_setting('work_mem'), current_setting('datestyle'),
		current_setting('transaction_read_only'), current_setting('app.tenant', true) is null, pg_my_temp_schema(), txid_current_if_assigned(),
		random() = (select first from seeded), (select count(*) from pg_prepared_statements), (select count(*) from pg_cursors where name <> ''),
		(select count(*) from pg_listening_channels()), (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())`

func TestNothingOfOneScriptReachesTheNext(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `
		create sequence numbers; create table seeded as select setseed(0.5)::text, random() as first;
		create function enter() returns text language sql security definer as $$ select set_config('app.tenant', 'north', true) $$;
		create view entering as select set_config('app.tenant', 'north', true);
		create table stamped (tenant text default set_config('app.tenant', 'north', true));
		create function note() returns trigger language plpgsql as $$ begin set app.tenant = 'north'; return null; end $$;
		create table noted (); create trigger note after insert on noted execute function note();
		create function checks(int) returns bool language plpgsql as $$ begin set app.tenant = 'north'; return true; end $$;
		create domain checked as int check (checks(value))`)
	fresh := runScript(t, s, sessionState, "commit", nil)
	require.Len(t, fresh, 14)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	assert.Equal(t, "Asia/Tokyo", runScript(t, s, sessionState, "commit", tokyo)[2])

	for sql, end := range map[string]string{
		`set work_mem = '77MB'; set search_path = pg_catalog; set role ` + usersRole(t, s):            "commit",
		`set session characteristics as transaction read only; set datestyle = german`:                "commit",
		`update pg_settings set setting = '77MB' where name = 'work_mem'`:                             "commit",
		`prepare p as select 1; listen news; declare c cursor with hold for select 1`:                 "commit",
		`select query_to_xml('select set_' || 'config(''app.tenant'', ''x'', true)', true, true, '')`: "commit",
		`set local app.tenant = 'north'`:                                                              "commit", `select set_config('app.tenant', 'north', true)`: "",
		`do $$ begin set app.tenant = 'north'; end $$`: "commit", `select enter()`: "commit", `table entering`: "commit",
		`insert into stamped default values`: "commit", `insert into noted default values`: "commit", `select 1::checked`: "commit",
		`select setseed(0.5)`: "commit", `select pg_advisory_lock(1), nextval('numbers')`: "commit", `select pg_advisory_lock(2)`: "",
		`create temp table t ()`: "commit", `select 1 into temp t`: "commit", `create table pg_temp.t ()`: "",
		`insert into seeded values ('', 0)`: "",
	} {
		for _, cell := range runScript(t, s, sql, end, nil) {
			require.NotContains(t, cell, "SQLSTATE", sql)
		}
		assert.Equal(t, fresh, runScript(t, s, sessionState, "commit", nil), sql)
	}
	runScript(t, s, `select nextval('numbers')`, "commit", nil)
	assert.Contains(t, runScript(t, s, `select lastval()`, "commit", nil)[0], "not yet defined in this session")
	assert.Equal(t, fresh, runScript(t, s, sessionState, "commit", nil), "after a failed transaction")
}

func TestAScriptReusesASessionOnlyWhileANewOneWouldBeTheSame(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	testbed.Exec(t, s.DB, `create table leads (id serial)`)
	const sql = `insert into leads default values; select pg_backend_pid(), current_setting('work_mem')`
	run := func() []string { return runScript(t, s, sql, "commit", nil) }
	// reused tries again if the machine was so slow that the session expired.
	reused := func() (last []string) {
		require.Eventually(t, func() bool { last = run(); return last[0] == run()[0] }, testbed.Patience, time.Millisecond)
		return last
	}
	reused()
	testbed.Exec(t, s.DB, `alter role `+usersRole(t, s)+` set work_mem = '77MB'`)
	assert.Equal(t, "77MB", run()[1])

	testbed.Exec(t, s.DB, `select pg_terminate_backend(?::int, 60000)`, reused()[0])
	assert.Equal(t, "77MB", run()[1], "a session that the server has ended is replaced")

	before := reused()[0]
	_, session, statements := begin(t, s, `select pg_sleep(600)`, nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := session.Run(cancelled, statements[0], nil, nil)
	require.Error(t, err)
	session.End(t.Context())
	assert.NotEqual(t, before, run()[0])
}

func TestIdleSessionsAreFewAndSoonClosed(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	sessions, pids := make([]connection.Session, 10), ""
	for i := range sessions {
		_, sessions[i], _ = begin(t, s, `select 1`, nil)
		rows, err := connection.Query(t.Context(), sessions[i], `select pg_backend_pid()`)
		require.NoError(t, err)
		pids += rows[0][0] + ","
	}
	for _, session := range sessions {
		session.End(t.Context())
	}
	kept := 0
	for i := range sessions {
		_, sessions[i], _ = begin(t, s, `select 1`, nil)
		rows, err := connection.Query(t.Context(), sessions[i], `select where pg_backend_pid() in (`+pids+`0)`)
		require.NoError(t, err)
		kept += len(rows)
	}
	assert.LessOrEqual(t, kept, 8)
	for _, session := range sessions {
		session.End(t.Context())
	}
	testbed.UntilSQL(t, s.DB, `select not exists (select from pg_stat_activity where pid in (`+pids+`0))`)
}

func TestSlowTheNextScriptHasTheSettingsOfTheLoginAlsoBehindAPooler(t *testing.T) {
	t.Parallel()
	direct := testbed.DatabaseURL(t)
	for _, url := range []string{direct, testbed.PgBouncer(t, direct, testbed.Pooling{})} {
		s := newService(t, url)
		s.DatabaseURL += "&work_mem=77MB"
		for range 2 {
			assert.Equal(t, []string{"77MB", "sluice user SQL"},
				runScript(t, s, `select current_setting('work_mem'), current_setting('application_name')`, "commit", nil))
		}
	}
}
