package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// fillsItsDisk runs the program $0 on a small disk, which only it can see. The script fills PostgreSQL's log there.
const fillsItsDisk = `
mount -t tmpfs -o size=120m tmpfs "$SLUICE_DATA_DIR" || exit
"$0" apply -f "$1" && "$0" run script/fill
echo "the run: $?"
mount -o remount,size=400m "$SLUICE_DATA_DIR" && "$0" get script/fill
echo "with more space: $?"`

func TestACommandFailsWhenTheDataFolderIsFull(t *testing.T) {
	t.Parallel()
	if output, err := exec.CommandContext(t.Context(), "unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("a disk of its own needs Linux and root: %v: %s", err, output)
	}
	program, err := os.Executable()
	require.NoError(t, err)
	site := testbed.BareSite(t)
	site.Program = "unshare"
	script := site.File("fill.yaml", `{kind: Script, name: fill, spec: {
		sql: "select pg_logical_emit_message(false, 'fill', repeat('x', 1000000)) from generate_series(1, 200)"}}`)

	result := site.Run(0, "--mount", "sh", "-c", fillsItsDisk, program, script)
	assert.Contains(t, result.Stdout, "the run: 1\n")
	assert.Regexp(t, `sluice: the disk of the data folder \S+ is full`, result.Stderr)
	assert.Contains(t, result.Stdout, "with more space: 0\n")
}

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
