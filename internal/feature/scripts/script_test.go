package scripts_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func script(name, sql string) string {
	return marktest.Document("Script", name, fmt.Sprintf("sql: %q", sql))
}

func TestAScriptCountsLogsAndIsAllOrNothing(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, script("s", `truncate mark;
		insert into mark (what) values ('one'), ('two');
		create table if not exists workspace.copy as table mark;
		do $$ begin raise notice 'halfway'; end $$;
		select count(*) as marks,
			1 / (1 - (select count(*) from broken)) as fine from mark`))
	assert.Equal(t, map[string]int{"statements": 5, "rows": 4}, s.Command(0, "run", "script/s", "--dry-run").Counters)
	assert.Empty(t, s.Marks())

	s.Exec(`insert into broken values ('s')`)
	failed := s.Command(1, "run", "script/s")
	assert.Equal(t, "line 5: ERROR: division by zero (SQLSTATE 22012); nothing was committed", failed.Problems[0].Error)
	assert.Empty(t, s.Marks())
	assert.Equal(t, []string{"1"}, s.Texts(`select attempts::text from sluice.task where run_id = ?`, failed.ID))

	s.Exec(`delete from broken`)
	logs := s.Run(0, "runs", "logs", s.Command(0, "run", "script/s").ID).Stdout
	for _, line := range []string{"line 2: INSERT 0 2", "NOTICE: halfway", "marks: 2, fine: 1", "committed"} {
		assert.Contains(t, logs, line)
	}
	assert.Equal(t, []string{"one", "two"}, s.Texts(`select what from workspace.copy`))
}

func TestAPolicysRetriesHoldForAScriptsOwnErrors(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values ('s'); create table once (id int unique deferrable initially deferred)`)
	s.Apply(0, marktest.Script("s", `policy: {retry: {max: 2, delay: 10ms}}`), script("deferred", `insert into once values (1), (1)`),
		marktest.Document("Script", "slow", `sql: "set statement_timeout = 0; select pg_sleep(600)", policy: {timeout: 2s, retry: {max: 0}}`))
	assert.Equal(t, []string{"3"}, s.Texts(`select attempts::text from sluice.task where run_id = ?`, s.Command(1, "run", "script/s").ID))
	assert.Contains(t, s.Command(1, "run", "script/deferred").Problems[0].Error, "duplicate key")
	assert.Equal(t, "timed out after 2s", s.Command(1, "run", "script/slow").Problems[0].Error)
}

func TestAParameterIsOnlyEverAValue(t *testing.T) {
	t.Parallel()
	const hostile = `'; drop table job; --`
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values (?)`, hostile)
	s.Apply(0, marktest.Document("Parameter", "static", fmt.Sprintf("type: string, value: %q", hostile)), marktest.Document("Parameter", "Given", "value: x"),
		marktest.Document("Parameter", "queried", "query: select what from broken"),
		script("s", `insert into mark (what) values (${param:static}), ('${param:queried}'), ('<' || ${param:given} || '>')`),
		marktest.Document("Task", "t", `type: mark, args: {q: "${param:queried}", "${param:static}": "on ${run:date}"}, schedule: {every: 1d, timezone: Pacific/Kiritimati}`))
	run := s.Command(0, "run", "script/s", "--param", "GIVEN="+hostile+", a=b")
	assert.Equal(t, []string{hostile, hostile, "<" + hostile + ", a=b>"}, s.Marks())
	assert.Equal(t, map[string]any{"static": hostile, "queried": hostile, "given": hostile + ", a=b"}, run.Params)

	s.Run(0, "backfill", "task/t", "--from", "2026-03-01", "--to", "2026-03-01")
	assert.JSONEq(t, fmt.Sprintf(`{"q": %q, "${param:static}": "on 2026-03-01"}`, hostile), s.Marks()[0])
	assert.Equal(t, []string{"0"}, s.Texts(`select count(*)::text from job`))
}

func TestParametersKeepTheirTypes(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Document("Parameter", "n", "value: 7"), marktest.Document("Parameter", "big", `type: number, value: "12345678901234567890.50"`),
		marktest.Document("Parameter", "on", "value: true"), marktest.Document("Parameter", "code", "value: 007"), marktest.Document("Parameter", "unused", "value: 1"),
		marktest.Document("Parameter", "none", "query: select max(id) from mark"),
		marktest.Document("Parameter", "eve", `type: date, query: "select ${run:date}::timestamptz - interval '1s'"`),
		script("s", `insert into mark (what) values (concat_ws(' ', ${param:n} / 2, ${param:big}, not ${param:on}, ${param:code}::text,
			coalesce(${param:none}, -1), ${run:date} - ${param:eve}))`))
	run := s.Command(0, "run", "script/s")
	assert.Equal(t, []string{"3 12345678901234567890.5 f 007 -1 1"}, s.Marks())
	assert.Equal(t, time.Now().In(time.FixedZone("", 8*3600)).Format(time.DateOnly), run.Params["run:date"])
	for param, why := range map[string]string{
		"n=seven": `the parameter n: "seven" is not a number`, "nope=1": `there is no parameter named "nope"`,
		"unused=2": "does not use the parameter unused", "n": "write NAME=VALUE",
	} {
		assert.Contains(t, s.Run(2, "run", "script/s", "--param", param).Stderr, why)
	}
}

func TestAQueryMustGiveOneValueAndWriteNothing(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	for query, why := range map[string]string{
		"select 1 where false": "gave no row", "select generate_series(1, 1e6)": "gave several rows", "select 1, 2": "gave 2 columns",
		"select repeat('a', 70000)":                           "64 KiB",
		"insert into mark (what) values ('x') returning what": "read-only transaction",
	} {
		s.Apply(0, marktest.Document("Parameter", "p", fmt.Sprintf("query: %q", query)), marktest.Document("Script", "s", `sql: "select ${param:p}", policy: {retry: {max: 0}}`))
		assert.Regexp(t, "^parameter/p: .*"+why, s.Command(1, "run", "script/s").Problems[0].Error)
	}
	assert.Empty(t, s.Marks())
}

func TestNeitherAScriptNorAQueryReachesTheEnginesTablesOrTheTokens(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Run(0, "token", "create", "--role", "admin")
	owner := s.Texts(`select current_user::text`)[0]
	for _, sql := range []string{
		"select hash from sluice.token", "update sluice.task set status = 'CANCEL'", "delete from job", "truncate sluice.run", "drop table job",
		"reset role; set role " + owner, "select set_config('role', '" + owner + "', true)", "set session authorization " + owner,
		"create view workspace.v as table sluice.token; table workspace.v", "create function public.add_counters(jsonb, text) returns jsonb return $1",
		"select pg_read_file('postgresql.conf')", "insert into sluice.notice (id) values ('x')",
	} {
		s.Apply(0, script("s", sql))
		assert.Regexp(t, "permission denied|must be owner", s.Command(1, "run", "script/s").Problems[0].Error, sql)
	}
	for _, query := range []string{"select hash from sluice.token", "select max(id) from sluice.task", "select query_to_xml('table sluice.resource', true, true, '')"} {
		s.Apply(0, marktest.Document("Parameter", "p", fmt.Sprintf("query: %q", query)), script("s", "select ${param:p}"))
		assert.Contains(t, s.Command(1, "run", "script/s").Problems[0].Error, "permission denied", query)
	}
}

func TestSlowAScriptWhoseWorkerDiesAfterItsCommitIsNotRunAgain(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Env = append(s.Env, "SLUICE_LEASE=2s")
	s.Apply(0, marktest.Script("s", ""))
	run := s.Command(0, "run", "script/s", "--detach")
	// The task's own end needs this row, so the worker gets no further than the script's commit.
	blocker, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `set local idle_in_transaction_session_timeout = 0; select from sluice.run for no key update`)
	worker := s.Subprocess().Start("worker")
	s.Until(`select exists (select from mark)`)
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	require.NoError(t, blocker.Rollback())

	s.Start("worker")
	s.Until(`select status = 'succeeded' and counters ->> 'rows' = '1' from sluice.run`)
	assert.Equal(t, []string{"s"}, s.Marks())
	assert.Contains(t, s.Run(0, "runs", "logs", run.ID).Stdout, "an earlier attempt has committed it")
}

func TestAScriptRunsOnAConnection(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	url := testbed.EmptyDatabaseURL(t)
	s.Env = append(s.Env, "SLUICE_SECRET_CRM="+url)
	s.Apply(0, marktest.Document("Connection", "crm", `driver: postgres, url: "${secret:CRM}"`),
		marktest.Document("Parameter", "there", `connection: crm, query: "select to_regclass('job') is null"`),
		marktest.Document("Script", "s", `connection: crm, sql: "create table made as select ${param:there} as there"`))
	s.Run(0, "run", "script/s")
	assert.True(t, testbed.Value[bool](t, testbed.Open(t, url), `select there from made`))
}
