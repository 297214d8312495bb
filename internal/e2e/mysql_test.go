package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

// step applies an audience of one member, whose step runs a statement on MySQL, and returns the run's first problem.
func step(s *marktest.MySQLSite, sql string, status int) string {
	s.T.Helper()
	s.Exec(`create table if not exists leads as select 1 as id`)
	s.Apply(0, marktest.CRMConnection, marktest.Document("Dataset", "leads", "table: leads, key: id"), marktest.Document("Audience", "a", fmt.Sprintf(
		`dataset: leads, rule: {combinator: and, rules: [{field: id, operator: notNull}]}, policy: {retry: {delay: 10ms}},
		onEach: [{action: sql, with: {connection: crm, sql: %q}}]`, sql)))
	if run := s.Command(status, "run", "audience/a"); len(run.Problems) > 0 {
		return run.Problems[0].Error
	}
	return ""
}

func TestNoDryRunOrRetryOnMySQLWritesBehindATrigger(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.SetUp(`create trigger audit after insert on mark for each row insert into old values (new.what)`)
	written := func() string { return s.Value(`select count(*) from old`) }

	s.ApplyScript(`insert into mark (what) values ('a')`)
	assert.Contains(t, s.Failure("--dry-run"), "line 1 may write through the trigger audit to old")
	for _, lasting := range []string{`set global max_error_count = @@global.max_error_count`, `select 1 into outfile '/nowhere/made'`} {
		s.ApplyScript(lasting)
		assert.Contains(t, s.Failure("--dry-run"), "no dry run")
	}
	assert.Contains(t, step(s, `insert into mark (what) values (:key)`, 3), "through the trigger audit to old, a table without transactions (MyISAM), where a retry")
	assert.Equal(t, "0", written())
	step(s, `insert into old values (:key)`, 0)

	owner := s.Env
	database := s.Value(`select database()`)
	s.SetUp(strings.ReplaceAll(`create user $DB identified by 'pw'; grant select, insert on $DB.* to $DB`, "$DB", database))
	url := testbed.MySQLURL(t)
	s.Env = append(s.Env, "SLUICE_SECRET_CRM=mysql://"+database+":pw"+url[strings.LastIndex(url, "@"):strings.LastIndex(url, "/")+1]+database)
	assert.Contains(t, step(s, `insert into mark (what) values (:key)`, 3), "cannot read without the right TRIGGER, so it may write to")
	s.Env = owner

	gate := s.Shut()
	s.ApplyScript(`insert into mark (what) values ('a'); delete from gate`)
	run := s.Start("run", "script/s")
	_, err := gate.ExecContext(t.Context(), `kill `+s.Waiting())
	require.NoError(t, err)
	require.NoError(t, gate.Rollback())
	assert.Equal(t, 1, run.Wait().Status)
	assert.Equal(t, "2", written(), "a script that loses its connection after that write is not tried again")
}

func TestWithoutZoneTablesATimestampOnMySQLIsRightOrRefused(t *testing.T) {
	t.Parallel()
	const refused = "uses the TIMESTAMP column orders.paid, and the server does not know the zone Europe/Berlin"
	s := marktest.NewMySQLSite(t)
	s.Env = append(s.Env, "SLUICE_TIMEZONE=Europe/Berlin", "SLUICE_SECRET_APP=made-up-code")
	s.SetUp(`set time_zone = '+00:00'; create table orders (id int, paid timestamp null);
		insert into orders values (1, '2025-01-15 12:00'), (2, '2025-07-15 12:00')`)

	s.ApplyScript("insert into mark (what) values ('a');\ninsert into mark (what) select hour(paid) from orders")
	assert.Contains(t, s.Failure(), "1 line 2 "+refused)
	s.ApplyScript(`select ${param:p}`, marktest.Queried("p", "select date(max(paid)) from orders"))
	assert.Contains(t, s.Failure(), "1 parameter/p: line 1 "+refused)
	assert.Contains(t, step(s, `update orders set paid = :timestamp`, 3), refused)
	assert.Empty(t, s.Marked())

	s.ApplyScript(`insert into mark (what) values (${param:p}), (${param:q})`,
		marktest.Queried("p", "select min(paid) from orders"), marktest.Queried("q", "select paid from orders where id = 2"))
	s.Run(0, "run", "script/s")
	assert.Equal(t, "2025-01-15 13:00:00|2025-07-15 14:00:00", s.Marked())
	step(s, `insert into orders (id, paid) values (3, now())`, 0)

	s.Apply(0, marktest.Document("Endpoint", "all", `connection: crm, path: /all, sql: "select * from orders where id < 3"`),
		marktest.Document("Endpoint", "hours", `connection: crm, path: /hours, sql: "select hour(paid) from orders"`),
		marktest.Document("App", "app", `auth: {type: appcode, code: "${secret:APP}"}, grants: [{endpoint: all}, {endpoint: hours}]`))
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
