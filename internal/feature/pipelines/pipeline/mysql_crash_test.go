package pipeline_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAPipelineGoesOnPastATransactionThatACrashHasRolledBack(t *testing.T) {
	t.Parallel()
	server, err := testbed.NewMariaDB(append(testbed.BinlogArgs(), testbed.DurableArgs()...)...)
	require.NoError(t, err)
	require.NoError(t, server.Start())
	pipelinetest.At(t, connection.MySQL, server.URL).Exec(`create database own`)
	s := newSite(t, pipelinetest.At(t, connection.MySQL, server.URL+"own"))
	s.source.Exec(leads + `create table heap (id int primary key) engine = MyISAM`)
	s.define(`tables: [{from: leads}, {from: heap}]`)
	s.run(0)

	// tear logs a transaction that the tables do not have, ends the file, and leaves only some bytes of the commit in it.
	tear := func(bytes int64, endFile func()) {
		s.source.Exec(`insert into leads select seq + 100, 'never' from ` + s.source.Series(2000))
		require.NoError(t, s.inSession(`set sql_log_bin = 0`, `delete from leads where id > 100`))
		status := strings.Split(s.sourceValue(`show master status`), "|")
		end, err := strconv.ParseInt(status[1], 10, 64)
		require.NoError(t, err)
		file := filepath.Join(s.sourceValue(`select @@datadir`), status[0])
		endFile()
		const commitBytes = 31
		require.NoError(t, os.Truncate(file, end-commitBytes+bytes))
	}
	restart := func() {
		server.Kill()
		require.NoError(t, server.Start())
	}
	s.source.Exec(`insert into leads values (11, 'before')`)
	tear(0, restart)
	s.source.Exec(`insert into leads values (12, 'between')`)
	tear(25, restart)
	s.source.Exec(`insert into leads values (13, 'after')`)
	assert.EqualValues(t, 3, s.run(3)["inserted"])
	s.equalsMySQL("leads", "leads")
	assert.Len(t, s.stops(), 1)
	assert.Contains(t, s.stops()["heap"], "only InnoDB")

	// Without a restart, the file was damaged in some other way.
	tear(25, func() { s.source.Exec(`flush logs`) })
	s.says(1, "cannot send its binlog", "`sluice pipeline resync`")
}
