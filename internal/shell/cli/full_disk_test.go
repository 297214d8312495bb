package cli_test

import (
	"os"
	"os/exec"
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
