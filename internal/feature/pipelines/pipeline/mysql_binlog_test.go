package pipeline_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func (s *site) resetBinlog() {
	s.t.Helper()
	statement := `reset master`
	if s.sourceValue(`select version() like '%MariaDB%' or version() like '8.0%'`) == "0" {
		statement = `reset binary logs and gtids`
	}
	testbed.Until(s.t, "the binlog has no reader", func() bool { return s.inSession(statement) == nil })
}

func TestAReplacedBinlogIsNotFollowedFromTheOldPosition(t *testing.T) {
	s := secluded(t)
	s.source.Exec(leads)
	s.define(`tables: [{from: leads}]`)
	// The new binlog has a transaction that begins just where the savepoint is, as that of a server set up by a script would.
	history := func(name string) {
		s.resetBinlog()
		s.source.Exec(`update leads set name = '` + name + `' where id = 1`)
	}
	history("x")
	s.run(0)
	history("y")
	s.source.Exec(`insert into leads values (4, 'd')`)
	s.says(1, "is not the binlog that the pipeline has read", "`sluice pipeline resync`")
	assert.Contains(t, s.Run(1, "doctor").Stdout, "is not the binlog that the pipeline has read")
	s.has(`select count(*) from p.leads`, "3")
	s.Run(0, "pipeline", "resync", "p")

	s.source.Exec(`flush logs; delete from leads where id = 2; flush logs`)
	s.run(0)
	file, _, _ := strings.Cut(s.status().Position, ":")
	s.source.Exec(`purge binary logs to '` + file + `'; delete from leads where id = 3`)
	s.run(0)
	s.equalsMySQL("leads", "leads")
}

func TestASavepointWithoutALogIDGoesOnAndGetsOne(t *testing.T) {
	s := secluded(t)
	const forget = `update p.sluice_savepoint set state = state::jsonb - 'log_id' where feed = ''`
	s.resetBinlog()
	s.source.Exec(leads)
	s.define(`tables: [{from: leads}]`)
	s.run(0)
	s.exec(forget)
	s.source.Exec(`delete from leads where id = 1`)
	s.run(0)
	s.equalsMySQL("leads", "leads")
	s.has(`select state->>'log_id' <> '' from p.sluice_savepoint where feed = ''`, "true")

	// A restored server has the savepoint's file, cut short, and goes on in a later one.
	s.exec(forget)
	s.resetBinlog()
	s.source.Exec(`flush logs; delete from leads`)
	s.says(1, "the binlog ends before the savepoint", "`sluice pipeline resync`")
}

// MariaDB rolls back a transaction that it was logging when it crashed, but leaves its beginning in the binlog.
func TestATransactionThatACrashHasCutShortIsNotTakenAsCommitted(t *testing.T) {
	t.Parallel()
	s := newSite(t, ownMariaDB(t))
	s.source.Exec(leads + `create table other (id int primary key)`)
	s.define(`tables: [{from: leads}, {from: other}]`)
	s.run(0)
	// crash leaves only some bytes of the commit of a transaction, at the end of a file.
	crash := func(bytes int64) {
		s.source.Exec(`delete from leads where id = 1; insert into leads values (1, 'a')`)
		file, _, _ := strings.Cut(s.sourceValue(`show master status`), "|")
		s.source.Exec(`flush logs`)
		var commit int64
		for _, event := range pipelinetest.Rows(t, s.source.DB, `show binlog events in '`+file+`'`) {
			if cells := strings.Split(event, "|"); cells[2] == "Xid" {
				offset, err := strconv.ParseInt(cells[1], 10, 64)
				require.NoError(t, err)
				commit = max(commit, offset)
			}
		}
		require.NoError(t, os.Truncate(filepath.Join(s.sourceValue(`select @@datadir`), file), commit+bytes))
	}
	crash(0)
	s.source.Exec(`insert into other values (1)`)
	s.says(3, "leads has stopped", "crashed")
	s.equalsMySQL("other", "other")
	s.Run(0, "pipeline", "resync", "p")

	crash(25)
	s.says(1, "cannot send its binlog", "`sluice pipeline resync`")
	s.Run(0, "pipeline", "resync", "p")
	s.equalsMySQL("leads", "leads")
}

func TestASourceThatMayLoseChangesIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, ownMariaDB(t, append(testbed.DurableArgs(), "--log-bin=mysql-bin-changelog")...))
	s.source.Exec(leads)
	s.define(`tables: [{from: leads}]`)
	said := func(args ...string) string {
		result := s.Start(args...).Wait() // doctor warns of the tests' PostgreSQL too
		return result.Stdout + result.Stderr
	}
	assert.Contains(t, said("doctor"), "its source is ready")

	for _, setting := range []string{"sync_binlog", "innodb_flush_log_at_trx_commit"} {
		s.source.Exec(`set global ` + setting + ` = 0`)
		assert.Contains(t, said("doctor"), "does not flush each commit", setting)
		s.source.Exec(`set global ` + setting + ` = 1`)
	}

	s.source.Exec(`create table mysql.rds_configuration (name varchar(100), value varchar(100));
		insert into mysql.rds_configuration values ('binlog retention hours', null)`)
	assert.Contains(t, said("doctor"), "binlog retention hours is not set")
	assert.Contains(t, said("run", "pipeline/p"), "binlog retention hours is not set")
	s.source.Exec(`update mysql.rds_configuration set value = 24`)
	assert.Contains(t, said("doctor"), "its source is ready")

	user := "u" + models.NewID()
	s.source.Exec(`create user ` + user + `; grant select on own.* to ` + user + `; grant replication client, replication slave on *.* to ` + user)
	s.Site = s.With("SLUICE_SECRET_CRM=" + strings.Replace(s.source.URL, "sluice:"+testbed.MySQLPassword+"@", user+"@", 1))
	assert.Contains(t, said("doctor"), "grant the user SELECT on mysql.rds_configuration")

	// By default a replica of MariaDB's logs none of the changes that it applies. Its applier runs without a primary too.
	require.NoError(t, s.inSession(`change master to master_host = '127.0.0.1', master_port = `+s.sourceValue(`select @@port`), `start slave sql_thread`))
	s.says(1, "start it with log_slave_updates")
}
