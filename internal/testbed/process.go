package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Process is a command that has been started.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd          // of a subprocess
	interrupt      context.CancelFunc // of a command in the test's process
	status         int
	stdout, stderr output
	exited         chan struct{}
}

func (p *Process) startSubprocess(program string, args, env []string) {
	p.cmd = exec.CommandContext(p.t.Context(), program, args...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, &p.stdout, &p.stderr
	require.NoError(p.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the result has the status
		p.status = p.cmd.ProcessState.ExitCode()
	}()
}

func (p *Process) startGoroutine(args []string, env map[string]string) {
	ctx, interrupt := context.WithCancel(p.t.Context())
	p.interrupt = interrupt
	go func() {
		defer close(p.exited)
		defer interrupt()
		p.status = runCommand(ctx, args, env, &p.stdout, &p.stderr)
	}()
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Signal sends a signal, unless the process has exited. Any but SIGINT and SIGTERM needs [Site.Subprocess].
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if p.cmd == nil && (signal == syscall.SIGINT || signal == syscall.SIGTERM) {
		p.interrupt()
		return
	}
	require.NotNil(p.t, p.cmd, "only a command that was started with Site.Subprocess can be sent %v", signal)
	_ = p.cmd.Process.Signal(signal)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// PeakMegabytes waits for the process to end, however long that takes, and returns the most that it had resident on Linux.
// It needs [Site.Subprocess].
func (p *Process) PeakMegabytes() float64 {
	<-p.exited
	usage, ok := p.cmd.ProcessState.SysUsage().(*syscall.Rusage)
	require.True(p.t, ok)
	return float64(usage.Maxrss) * 1024 / 1e6
}

// CPU waits for the process to end, and returns the processor time that it took. It needs [Site.Subprocess].
func (p *Process) CPU() time.Duration {
	<-p.exited
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// commandPatience is longer than Patience, because one command may work for many seconds while it shares the cores with other tests.
const commandPatience = 4 * Patience

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	receiveWithin(p.t, commandPatience, p.exited)
	return Result{p.status, p.stdout.String(), p.stderr.String()}
}

// Logged waits until the process has written a text to standard error, and returns the rest of that line.
func (p *Process) Logged(text string) (rest string) {
	p.t.Helper()
	Until(p.t, "the log has "+text, func() (found bool) {
		exited := p.Exited()
		if _, rest, found = strings.Cut(p.stderr.String(), text); found {
			rest, _, found = strings.Cut(rest, "\n")
		}
		require.True(p.t, found || !exited, "it exited without logging %q:\n%s", text, p.stderr.String())
		return found
	})
	return rest
}

// JSON returns what a command printed, which must be one JSON value.
func JSON[T any](t testing.TB, result Result) T {
	t.Helper()
	var value T
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &value), result.Stdout)
	return value
}

type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
