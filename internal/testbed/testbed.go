// Package testbed gives tests real servers, and runs Sluice's commands against them.
//
// Each test has its own database and its own Redis server. The databases of all the packages of a `go test` run are on
// shared PostgreSQL and MariaDB servers, which keeper.go starts and stops. A test that crashes or reconfigures a server starts its own.
package testbed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
)

// Patience is how long a test waits for what should happen at once. It only bounds a failure.
const Patience = 60 * time.Second

// mainCalled says that this test binary can act as the keeper, and will clean up. It is set before the tests start.
var mainCalled bool

// Main runs a package's tests, stops what they have started, and fails if a goroutine is left. Call it from TestMain.
func Main(m *testing.M) {
	if run, err := strconv.Atoi(os.Getenv(asKeeper)); err == nil {
		if keep(run) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	connect.QuietRedis()
	// These defaults are set before the command line is parsed, so that it can change them. Property tests are seeded.
	// Most tests wait for servers and timers, so more of them run at once than there are cores.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true", "test.parallel": "8"} {
		_ = flag.Set(name, value) // a package without property tests lacks their flags
	}
	mainCalled = true
	// With a heap of a few megabytes the collector would run hundreds of times a second. This is never touched, and so takes no memory.
	ballast := make([]byte, 64<<20)
	status := m.Run()
	runtime.KeepAlive(&ballast[0])
	err := exit()
	if status == 0 && err == nil {
		err = goleak.Find(
			// asynq starts this once a process; it is not ours to stop.
			goleak.IgnoreAnyFunction("os/signal.loop"),
			// go-redis notices that it is closed only between two dials, a second apart.
			goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"),
		)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// RedisServer starts a Redis server that keeps nothing over a restart.
func RedisServer(t testing.TB, args ...string) *ownserver.Redis {
	t.Helper()
	server, err := ownserver.NewRedis(filepath.Join(Dir(t), "redis"))
	require.NoError(t, err)
	server.Args = append([]string{"--appendonly", "no", "--hz", "10"}, args...)
	require.NoError(t, server.Start(t.Context()))
	t.Cleanup(func() { require.NoError(t, server.Crash(context.Background())) })
	return server
}

// OpenRedis returns a client that lasts until the test ends.
func OpenRedis(t testing.TB, url string) connect.Redis {
	t.Helper()
	client, err := connect.OpenRedis(url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// Redis starts a Redis server and connects to it.
func Redis(t testing.TB) connect.Redis {
	t.Helper()
	return OpenRedis(t, RedisServer(t).URL())
}

// Dir is like t.TempDir, but its path is short enough to hold sockets. It may be in memory, where no program can be run.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := newFolder()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Logger returns a logger whose lines show when the test fails.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), nil))
}

// RequireSlow fails a test that `make test` is running. Call it before using a program that only `make test-all` installs.
func RequireSlow(t testing.TB) {
	t.Helper()
	require.NoError(t, checkSlow())
}

// checkSlow recognises `make test` by the tests that it skips.
func checkSlow() error {
	if flag.Lookup("test.skip").Value.String() == "^TestSlow" {
		return errors.New("this test needs a program that `make test` does not install: begin its name with TestSlow")
	}
	return nil
}
