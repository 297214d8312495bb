package testbed

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/stack"
)

// In the environment, this has a test binary act as the program.
const asProgram = "TESTBED_PROGRAM"

// MainOf is Main for tests that run a program: a Site starts the test binary again, and it then calls main.
func MainOf(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		os.Exit(0)
	}
	Main(m)
}

// Site is where a test runs real processes of the program.
type Site struct {
	t testing.TB
	// Env is added to the environment of each process. Of two values for a name, the later holds.
	Env []string
	// Program, if set, is run in place of the test binary.
	Program string

	DatabaseURL string
	DB          *bun.DB
	Redis       *stack.Redis
}

// NewSite returns a site with a database and a Redis server of its own.
func NewSite(t testing.TB) *Site {
	t.Helper()
	url, redis := DatabaseURL(t), RedisServer(t)
	site := BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+redis.URL())
	site.DatabaseURL, site.DB, site.Redis = url, Open(t, url), redis
	return site
}

// BareSite returns a site that names no servers.
func BareSite(t testing.TB) *Site {
	t.Helper()
	return &Site{t: t, Env: []string{asProgram + "=1", "PATH=" + os.Getenv("PATH"), "SLUICE_DATA_DIR=" + Dir(t)}}
}

// With returns the site with more variables, each NAME=VALUE.
func (s *Site) With(variables ...string) *Site {
	other := *s
	other.Env = slices.Concat(s.Env, variables)
	return &other
}

// Run runs a command, which must exit with that status.
func (s *Site) Run(status int, args ...string) Result {
	s.t.Helper()
	result := s.Start(args...).Wait()
	require.Equal(s.t, status, result.Status, "the exit status of %q\n%s%s", args, result.Stdout, result.Stderr)
	return result
}

// File writes one that lasts until the test ends, and returns its path.
func (s *Site) File(name, content string) string {
	path := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Apply applies documents, which must end with that exit status.
func (s *Site) Apply(status int, documents ...string) Result {
	s.t.Helper()
	return s.Run(status, "apply", "-f", s.File("resources.yaml", strings.Join(documents, "\n---\n")))
}

// Start starts a command. If it still runs when the test ends, it is killed.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	program, err := os.Executable()
	require.NoError(s.t, err)
	p := &Process{t: s.t, cmd: exec.CommandContext(s.t.Context(), cmp.Or(s.Program, program), args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.Env, &p.stdout, &p.stderr
	require.NoError(s.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the result has the status
	}()
	s.t.Cleanup(func() { <-p.exited })
	return p
}

// Process is a command that has been started.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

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
func (p *Process) PeakMegabytes() float64 {
	<-p.exited
	usage, ok := p.cmd.ProcessState.SysUsage().(*syscall.Rusage)
	require.True(p.t, ok)
	return float64(usage.Maxrss) * 1024 / 1e6
}

// CPU waits for the process to end, and returns the processor time that it took.
func (p *Process) CPU() time.Duration {
	<-p.exited
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	Receive(p.t, p.exited)
	return Result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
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
