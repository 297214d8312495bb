package scripts_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestSlowAScriptAndItsParametersRunOnMySQL(t *testing.T) {
	t.Parallel()
	const hostile = `\'; drop table mark; -- ? 青😀`
	s := marktest.NewMySQLSite(t)
	s.ApplyScript(`insert into mark (what) values ("${param:text}"), ('it\'s;'); # don't
		insert into mark (what) values (concat_ws(' ', row_count(), ${param:big} + 1, ${param:price} * 3, ${param:eve} + interval ${param:n} day = ${run:date},
			coalesce(${param:none}, 'none'), concat('<', ${param:blank}, '>'), timestampdiff(hour, utc_timestamp(), now())));
		select count(*) as marks, null as nothing from mark`,
		marktest.Document("Parameter", "text", fmt.Sprintf("value: %q", hostile)), marktest.Queried("n", "select b'1' + 0"), marktest.Queried("big", "select 18446744073709551614"),
		marktest.Queried("price", "select 0.1"), marktest.Queried("eve", "select ${run:date} - interval 1 day"), marktest.Queried("none", "select max(id) from mark"),
		marktest.Queried("blank", "select ''"))
	assert.Equal(t, map[string]int{"statements": 3, "rows": 3}, s.Command(0, "run", "script/s", "--dry-run").Counters)
	assert.Empty(t, s.Marked())
	logs := s.Run(0, "runs", "logs", s.Command(0, "run", "script/s").ID).Stdout
	assert.Equal(t, hostile+"|it's;|2 18446744073709551615 0.3 1 none <> 8", s.Marked())
	for _, line := range []string{"line 1: INSERT 2", "line 4: SELECT 1", "marks: 3, nothing: NULL", "committed"} {
		assert.Contains(t, logs, line)
	}
}

func TestSlowADumpRunsOnMySQL(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.ApplyScript("/*M!999999\\- enable the sandbox mode */\n/*!40101 SET @OLD=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;\n/*!99999 nonsense */;\n" +
		"LOCK TABLES `mark` WRITE;\nINSERT INTO `mark` VALUES (1,'a');\nUNLOCK TABLES;\nDELIMITER ;;\n" +
		"CREATE PROCEDURE p() BEGIN select 1; insert into mark (what) values ('b'); select 2, 3; END ;;\nDELIMITER ;\ncall p();\n/*!40101 SET SQL_MODE=@OLD */;")
	assert.Contains(t, s.Failure("--dry-run"), "can have no dry run; nothing was run")
	s.Run(0, "run", "script/s")
	assert.Equal(t, "a|b", s.Marked())
}

func TestSlowAScriptOnMySQLIsTriedAgainOnlyWhileNothingStays(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	const mark, deadlock = "insert into mark (what) values ('a');\n", `signal sqlstate '40001' set mysql_errno = 1213`
	for _, test := range [][3]string{
		{mark + deadlock, "^3 line 2: .*; nothing was committed", ""},
		{mark + "kill connection_id()", "^1 line 2: .*from line 2 on", ""},
		{mark + "select\n1 1", "^1 line 3: .*SQL syntax.*; nothing was committed", ""},
		{mark + "set sql_mode = 'ANSI'", "^1 line 2: sql_mode cannot have ANSI_QUOTES", ""},
		{mark + "set names gbk", "^1 line 2: the client's character set cannot be gbk", ""},
		{mark + "delete from nope", "^3 line 2: .*nope' doesn't exist; nothing was committed", ""},
		{mark + "insert into `old` values ('a');\n" + deadlock, "^1 line 3: .*from line 2 on MySQL may have committed a part", ""},
		{"insert into masked values ('a');\n" + deadlock, "^1 line 2: .*from line 1 on MySQL may have committed a part", ""},
		{mark + "create table made (n int);\n" + mark + deadlock, "^1 line 4: .*from line 2 on MySQL may have committed a part", "a"},
	} {
		s.ApplyScript(test[0])
		assert.Regexp(t, test[1], s.Failure())
		assert.Equal(t, test[2], s.Marked(), test[0])
	}
}

func TestSlowADryRunOnMySQLIsRefusedWhereItWouldLeaveRows(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	for _, table := range []string{"old", "aria", "masked"} {
		s.ApplyScript("select * from old;\ninsert into " + table + " values ('a')")
		assert.Regexp(t, "line 2 may write .*, a table without transactions .*, so the script can have no dry run", s.Failure("--dry-run"))
		assert.Equal(t, "0", s.Value("select count(*) from "+table))
	}
	s.ApplyScript(`create temporary table t (what text); insert into t values ('old'); insert into mark (what) select what from t`)
	assert.Equal(t, 2, s.Command(0, "run", "script/s", "--dry-run").Counters["rows"])
	assert.Empty(t, s.Marked())
}

func TestSlowAScriptOnMySQLNamesAWrongPasswordAndAMissingTable(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Apply(0, marktest.CRMConnection, marktest.Document("Script", "s", `connection: crm, sql: "delete from nope"`))
	assert.Regexp(t, "^1 line 1: .*nope' doesn't exist; nothing was committed", s.Failure())

	s.ApplyScript(`select 1`)
	s.Env = append(s.Env, "SLUICE_SECRET_CRM="+strings.Replace(testbed.MySQLURL(t), testbed.MySQLPassword, "made-up", 1))
	refusal := s.Failure()
	assert.Regexp(t, "connection/crm: .*Access denied for user 'sluice'", refusal)
	assert.NotContains(t, refusal, "made-up")
}

func TestACommentOnPostgreSQLNamesNoParameter(t *testing.T) {
	t.Parallel()
	marktest.NewSite(t).Apply(0, marktest.Document("Connection", "crm", `driver: postgres, url: "${secret:CRM}"`),
		marktest.Document("Script", "s", `connection: crm, sql: "select 1 --${param:gone}, which MySQL would bind"`))
}

func TestSlowAScriptOnMySQLWhoseWorkerDiesAfterItsCommitIsNotRunAgain(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Env = append(s.Env, "SLUICE_LEASE=2s")
	s.ApplyScript(`insert into mark (what) values ('a')`)
	s.Run(0, "run", "script/s", "--detach")
	// The task's own end needs this row, so the worker gets no further than the script's commit.
	blocker, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `set local idle_in_transaction_session_timeout = 0; select from sluice.run for no key update`)
	worker := s.Subprocess().Start("worker")
	testbed.Until(t, "it has committed", func() bool { return s.Marked() != "" })
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	require.NoError(t, blocker.Rollback())

	s.Start("worker")
	s.Until(`select status = 'failed' from sluice.run`)
	assert.Contains(t, s.Texts(`select task::text from sluice.task`)[0], "cut off at its commit, and MySQL cannot tell")
	assert.Equal(t, "a", s.Marked())
}

func TestSlowATimeOutStopsAScriptOnMySQL(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Apply(0, marktest.CRMConnection, marktest.Document("Script", "s",
		`connection: crm, sql: "insert into mark (what) values ('a'); do benchmark(1e12, md5('a'))", policy: {timeout: 2s, retry: {max: 0}}`))
	assert.Equal(t, "1 timed out after 2s", s.Failure())
	testbed.Until(t, "it has ended", func() bool {
		return s.Value(`select count(*) from information_schema.processlist where db = database() and info like 'do %'`) == "0"
	})
	assert.Empty(t, s.Marked())
}

func TestSlowACancelStopsAScriptOnMySQL(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	s.Shut()
	s.ApplyScript(`insert into mark (what) values ('a'); delete from gate`)
	s.Run(0, "run", "script/s", "--detach")
	s.Start("worker")
	thread := s.Waiting()
	s.Run(0, "runs", "cancel", s.Texts(`select id from sluice.run`)[0])
	testbed.Until(t, "it has ended", func() bool {
		return s.Value(`select count(*) from information_schema.processlist where id = `+thread) == "0"
	})
	assert.Empty(t, s.Marked())
}

func TestSlowAScriptOnMySQLThatLosesItsConnectionTakesEffectOnce(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	gate := s.Shut()
	s.ApplyScript(`insert into mark (what) values ('a'); delete from gate`)
	s.Run(0, "run", "script/s", "--detach")
	s.Start("worker")
	_, err := gate.ExecContext(t.Context(), `kill `+s.Waiting())
	require.NoError(t, err)
	require.NoError(t, gate.Rollback())
	s.Until(`select end_datetime is not null from sluice.run`)
	assert.Equal(t, []string{"2"}, s.Texts(`select attempts::text from sluice.task`))
	assert.Equal(t, "a", s.Marked())
}

func TestSlowAScriptOnMySQLWhoseWindowClosesBeforeItsFirstCommitRunsLater(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	closes := time.Now().UTC().Add(3 * time.Second).Truncate(time.Second)
	sql := fmt.Sprintf(`insert into mark (what) values ('a'); do sleep(greatest(0, %d.1 - unix_timestamp(now(6)))); create table made (n int)`, closes.Unix())
	s.Apply(0, marktest.CRMConnection, marktest.Document("Script", "s", fmt.Sprintf(`connection: crm, sql: %q, schedule: {window: "%s-%s", timezone: UTC}`,
		sql, closes.Add(2*time.Second).Format(time.TimeOnly), closes.Format(time.TimeOnly))))
	s.Run(0, "run", "script/s")
	assert.Equal(t, "a", s.Marked())
}

func TestSlowAQueryOnMySQLMustGiveOneValueAndWriteNothing(t *testing.T) {
	t.Parallel()
	s := marktest.NewMySQLSite(t)
	for query, why := range map[string]string{
		"select id from mark": "gave no row", "select seq from seq_1_to_100000000000": "gave several rows", "select * from nope": "nope' doesn't exist",
		"insert into mark (what) values ('x') returning what": "READ ONLY", "insert into old values ('x') returning what": "READ ONLY",
	} {
		s.ApplyScript("select ${param:p}", marktest.Queried("p", query))
		assert.Regexp(t, "^1 parameter/p: .*"+why, s.Failure())
	}
	assert.Empty(t, s.Marked())
}

func TestApplyChecksSQLByTheDriverOfItsConnection(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	driver := func(name string) string {
		return marktest.Document("Connection", "crm", `url: "${secret:CRM}", driver: `+name)
	}
	const onlyMySQL = `select 'it\'s'`
	for _, user := range []string{
		marktest.Document("Script", "u", fmt.Sprintf("connection: crm, sql: %q", onlyMySQL)), marktest.Queried("u", onlyMySQL),
		marktest.Document("Destination", "u", fmt.Sprintf("action: sql, with: {connection: crm, sql: %q}", onlyMySQL)),
	} {
		assert.Regexp(t, "for PostgreSQL, .*a ' is never closed", s.Apply(1, user, driver("postgres")).Stderr)
		assert.Contains(t, s.Apply(1, user, driver("spark")).Stderr, "connection/crm has the driver spark, and this needs postgres or mysql")
		s.Apply(0, user, driver("mysql"))
	}
	assert.Contains(t, s.Apply(1, driver("postgres")).Stderr, "this would break script/u")
	assert.Contains(t, s.Apply(1, marktest.Queried("p", "drop table mark")).Stderr, "for MySQL, it must be a query")
}
