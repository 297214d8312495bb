package promise

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/stack"
	"github.com/sluice/sluice/internal/testbed"
)

func postgresTool(t *testing.T, name string, args ...string) {
	psql, err := stack.Psql()
	require.NoError(t, err)
	output, err := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(psql), name), args...).CombinedOutput()
	require.NoError(t, err, string(output))
}

// The commands are those of docs/production.md.
func TestARestoredDumpResumesUnfinishedWorkWithAnEmptyRedis(t *testing.T) {
	t.Parallel()
	old, folder, dump := testbed.NewSite(t).With("SLUICE_LEASE=1s"), filepath.Join(t.TempDir(), "sample"), filepath.Join(t.TempDir(), "sluice.dump")
	testbed.Exec(t, old.DB, `create table mark (n int); create table gate ()`)
	old.Apply(0, `{kind: Script, name: mark, spec: {sql: "insert into mark values (1);
		do 'begin while not exists (select from gate) loop perform pg_sleep(0.02); end loop; end'"}}`)
	old.Run(0, "run", "script/mark", "--detach")
	worker := old.Start("worker")
	testbed.UntilSQL(t, old.DB, `select exists (select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep')`)
	worker.Signal(syscall.SIGKILL)
	old.Run(0, "sample", folder)
	old.Run(0, "sync", folder, "--detach")
	postgresTool(t, "pg_dump", "--format=custom", "--file", dump, old.DatabaseURL)
	testbed.Exec(t, old.DB, `insert into gate default values`)

	url := testbed.EmptyDatabaseURL(t)
	postgresTool(t, "pg_restore", "--no-owner", "--no-privileges", "--exit-on-error", "--dbname", url, dump)
	db := testbed.Open(t, url)
	assert.ElementsMatch(t, []string{"RUNNING", "READY"}, testbed.Value[[]string](t, db, `select distinct status from task`))
	testbed.Exec(t, db, `insert into gate default values`)
	testbed.NewSite(t).With("SLUICE_DATABASE_URL=" + url).Start("worker")
	testbed.UntilSQL(t, db, `select count(end_datetime) = 2 from run`)
	assert.Empty(t, testbed.Value[[]string](t, db, `select error_reason from task where outcome = 'failed'`))
	assert.Equal(t, 1, testbed.Value[int](t, db, `select count(*) from mark`))
	assert.Positive(t, testbed.Value[int](t, db, `select count(*) from job`))
}
