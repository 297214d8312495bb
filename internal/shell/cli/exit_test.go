package cli

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABrokenStandardOutputEndsAListWell(t *testing.T) {
	t.Parallel()
	status := func(err error) int {
		a := &app{stderr: &terminal{}, started: true, shown: true}
		return a.exit(t.Context(), nil, fmt.Errorf("list: %w", err))
	}
	assert.Equal(t, 0, status(&fs.PathError{Op: "write", Path: os.Stdout.Name(), Err: syscall.EPIPE}))
	assert.Equal(t, 1, status(&net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("write", syscall.EPIPE)}))
}
