package testbed

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caarlos0/env/v11"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/ownserver"
)

// asProgram, in the environment, has a test binary act as the program.
const asProgram = "TESTBED_PROGRAM"

// RunFunc runs one command in the caller's process, and returns its exit status. Ending ctx interrupts the command.
type RunFunc func(ctx context.Context, args []string, env map[string]string, stdout, stderr io.Writer) int

// runCommand is nil where every command is a subprocess. It is set before the tests start.
var runCommand RunFunc

// MainOf is Main for tests of a whole binary. Every command is a subprocess: the test binary starts again, and calls main.
func MainOf(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		os.Exit(0)
	}
	Main(m)
}

// MainOfCommands is MainOf, except that commands call run unless they need a subprocess. Tests use it through programtest.Main.
func MainOfCommands(m *testing.M, main func(), run RunFunc) {
	runCommand = run
	MainOf(m, main)
}

// Site is where a test runs the program's commands. They run in the test's own process, except in a benchmark, after
// [Site.Subprocess], and when Env has a variable that is not one of Sluice's, such as TZ.
type Site struct {
	t testing.TB
	// Env is the environment of each command. Of two values for a name, the later holds.
	Env []string
	// Program, if set, is run in place of the test binary.
	Program    string
	subprocess bool
	// pooled maps the URL of the site's first database to one that leads through a sessionPool, for commands in the test's process.
	pooled map[string]string

	DatabaseURL string
	DB          *bun.DB
	Redis       *ownserver.Redis
}

// NewSite returns a site with a database and a Redis server of its own.
func NewSite(t testing.TB) *Site {
	t.Helper()
	url, redis := DatabaseURL(t), RedisServer(t)
	site := BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+redis.URL())
	site.DatabaseURL, site.DB, site.Redis = url, Open(t, url), redis
	site.pooled = map[string]string{url: newSessionPool(t, url)}
	return site
}

// BareSite returns a site that names no servers.
func BareSite(t testing.TB) *Site {
	t.Helper()
	return &Site{t: t, Env: []string{"SLUICE_DATA_DIR=" + Dir(t)}}
}

// With returns the site with more variables, each NAME=VALUE.
func (s *Site) With(variables ...string) *Site {
	other := *s
	other.Env = slices.Concat(s.Env, variables)
	return &other
}

// Subprocess returns the site with each command in a process of its own, which a test can kill, freeze or measure.
func (s *Site) Subprocess() *Site {
	other := s.With()
	other.subprocess = true
	return other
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

// Start starts a command. If it still runs when the test ends, it is interrupted, or killed if it is a subprocess.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	p := &Process{t: s.t, exited: make(chan struct{})}
	foreign := slices.ContainsFunc(s.Env, func(variable string) bool { return !strings.HasPrefix(variable, "SLUICE_") })
	if s.subprocess || foreign || s.Program != "" || runCommand == nil || benchmarking() {
		self, err := os.Executable()
		require.NoError(s.t, err)
		p.startSubprocess(cmp.Or(s.Program, self), args, append([]string{asProgram + "=1", "PATH=" + os.Getenv("PATH")}, s.Env...))
	} else {
		variables := env.ToMap(s.Env)
		for name, value := range variables { // a secret that holds the same URL must still name the same server
			variables[name] = cmp.Or(s.pooled[value], value)
		}
		p.startGoroutine(args, variables)
	}
	s.t.Cleanup(func() { Receive(s.t, p.exited) })
	return p
}
