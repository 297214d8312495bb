package cli_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestOwnServersKeepTheDataAndLeaveNoProcess(t *testing.T) {
	t.Parallel()
	dir := testbed.Dir(t)
	site := testbed.BareSite(t).With("SLUICE_DATA_DIR=" + dir)
	stopped := func() {
		t.Helper()
		assert.NoFileExists(t, filepath.Join(dir, "servers/postgres/postmaster.pid"))
		assert.NoFileExists(t, filepath.Join(dir, "servers/redis/redis.pid"))
	}

	site.Run(0, "sample", dir+"/sample", "--days", "1", "--jobs", "1")
	site.Run(1, "sample", dir+"/sample")
	site.Run(0, "sync", dir+"/sample")
	stopped()

	up := site.Start("up", "--listen", "127.0.0.1:0")
	up.Logged("worker started")
	assert.Equal(t, "1\n", site.Run(0, "psql", "-Atc", "select count(*) from job").Stdout)
	site.Run(0, "doctor")
	assert.FileExists(t, filepath.Join(dir, "servers/postgres/postmaster.pid"))
	up.Signal(syscall.SIGINT)
	assert.Zero(t, up.Wait().Status)
	stopped()
}
