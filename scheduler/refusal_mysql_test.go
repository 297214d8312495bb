package scheduler_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func (s *mysqlSite) setUp(statements string) {
	s.t.Helper()
	_, err := s.crm.ExecContext(s.t.Context(), statements)
	require.NoError(s.t, err)
}

// step applies an audience of one member, whose step runs a statement on MySQL, and returns the run's first problem.
func (s *mysqlSite) step(sql string, status int) string {
	s.t.Helper()
	s.exec(`create table if not exists leads as select 1 as id`)
	s.Apply(0, crmConnection, document("Dataset", "leads", "table: leads, key: id"), document("Audience", "a", fmt.Sprintf(
		`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, policy: {retry: {delay: 10ms}},
		onEach: [{action: sql, with: {connection: crm, sql: %q}}]`, sql)))
	if run := s.command(status, "run", "audience/a"); len(run.Problems) > 0 {
		return run.Problems[0].Error
	}
	return ""
}

func TestNoDryRunOrRetryOnMySQLWritesBehindATrigger(t *testing.T) {
	t.Parallel()
	s := newMySQLSite(t)
	s.setUp(`create trigger audit after insert on mark for each row insert into old values (new.what)`)
	written := func() string { return s.value(`select count(*) from old`) }

	s.script(`insert into mark (what) values ('a')`)
	assert.Contains(t, s.failure("--dry-run"), "line 1 may write through the trigger audit to old")
	for _, lasting := range []string{`set global max_error_count = @@global.max_error_count`, `select 1 into outfile '/nowhere/made'`} {
		s.script(lasting)
		assert.Contains(t, s.failure("--dry-run"), "no dry run")
	}
	assert.Contains(t, s.step(`insert into mark (what) values (:key)`, 3), "through the trigger audit to old, a table without transactions (MyISAM), where a retry")
	assert.Equal(t, "0", written())
	s.step(`insert into old values (:key)`, 0)

	owner := s.Env
	database := s.value(`select database()`)
	s.setUp(strings.ReplaceAll(`create user $DB identified by 'pw'; grant select, insert on $DB.* to $DB`, "$DB", database))
	url := testbed.MySQLURL(t)
	s.Env = append(s.Env, "SLUICE_SECRET_CRM=mysql://"+database+":pw"+url[strings.LastIndex(url, "@"):strings.LastIndex(url, "/")+1]+database)
	assert.Contains(t, s.step(`insert into mark (what) values (:key)`, 3), "cannot read without the right TRIGGER, so it may write to")
	s.Env = owner

	gate := s.shut()
	s.script(`insert into mark (what) values ('a'); delete from gate`)
	run := s.Start("run", "script/s")
	_, err := gate.ExecContext(t.Context(), `kill `+s.waiting())
	require.NoError(t, err)
	require.NoError(t, gate.Rollback())
	assert.Equal(t, 1, run.Wait().Status)
	assert.Equal(t, "2", written(), "a script that loses its connection after that write is not tried again")
}

func TestWithoutZoneTablesATimestampOnMySQLIsRightOrRefused(t *testing.T) {
	t.Parallel()
	const refused = "uses the TIMESTAMP column orders.paid, and the server does not know the zone Europe/Berlin"
	s := newMySQLSite(t)
	s.Env = append(s.Env, "SLUICE_TIMEZONE=Europe/Berlin", "SLUICE_SECRET_APP=made-up-code")
	s.setUp(`set time_zone = '+00:00'; create table orders (id int, paid timestamp null);
		insert into orders values (1, '2025-01-15 12:00'), (2, '2025-07-15 12:00')`)

	s.script("insert into mark (what) values ('a');\ninsert into mark (what) select hour(paid) from orders")
	assert.Contains(t, s.failure(), "1 line 2 "+refused)
	s.script(`select ${param:p}`, queried("p", "select date(max(paid)) from orders"))
	assert.Contains(t, s.failure(), "1 parameter/p: line 1 "+refused)
	assert.Contains(t, s.step(`update orders set paid = :timestamp`, 3), refused)
	assert.Empty(t, s.marked())

	s.script(`insert into mark (what) values (${param:p}), (${param:q})`,
		queried("p", "select min(paid) from orders"), queried("q", "select paid from orders where id = 2"))
	s.Run(0, "run", "script/s")
	assert.Equal(t, "2025-01-15 13:00:00|2025-07-15 14:00:00", s.marked())
	s.step(`insert into orders (id, paid) values (3, now())`, 0)

	s.Apply(0, document("Endpoint", "all", `connection: crm, path: /all, sql: "select * from orders where id < 3"`),
		document("Endpoint", "hours", `connection: crm, path: /hours, sql: "select hour(paid) from orders"`),
		document("App", "app", `auth: {type: appcode, code: "${secret:APP}"}, grants: [{endpoint: all}, {endpoint: hours}]`))
	server := s.Start("server", "--listen", "127.0.0.1:0")
	get := func(path string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.Logged("listening url=")+"/data"+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "AppCode made-up-code")
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.JSONEq(t, `{"items": [{"id": 1, "paid": "2025-01-15T13:00:00"}, {"id": 2, "paid": "2025-07-15T14:00:00"}]}`, get("/all"))
	assert.Contains(t, get("/hours"), "the endpoint has failed")
	server.Logged(refused)
}

func TestAStepThatTimesOutHalfwayThroughAMyISAMTableSaysSo(t *testing.T) {
	t.Parallel()
	s := newMySQLSite(t)
	s.exec(`create table leads as select 1 as id`)
	s.Apply(0, crmConnection, document("Dataset", "leads", "table: leads, key: id"), document("Audience", "a",
		`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, policy: {retry: {delay: 10ms}},
		onEnter: [{action: sql, with: {connection: crm, timeout: 3s, sql: "insert into old values (:key), (sleep(600))"}}]`))
	assert.Regexp(t, "was cut off .* may write to old, a table without transactions", s.command(3, "run", "audience/a").Problems[0].Error)
	assert.Equal(t, "1", s.texts(`select attempts::text from sluice.delivery`)[0])
}
