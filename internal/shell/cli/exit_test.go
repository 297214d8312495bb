package cli

import (
	"fmt"
	"io"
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
		a := &App{Config: Config{Terminal: NewTerminal(nil, io.Discard, io.Discard, nil)}, started: true, Shown: true}
		return a.exit(t.Context(), nil, nil, fmt.Errorf("list: %w", err))
	}
	assert.Equal(t, 0, status(&fs.PathError{Op: "write", Path: os.Stdout.Name(), Err: syscall.EPIPE}))
	assert.Equal(t, 1, status(&net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("write", syscall.EPIPE)}))
}
