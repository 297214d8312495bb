// Package testbed gives tests real servers: a database and a Redis server of their own each.
package testbed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/stack"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
)

// Patience is how long a test waits for what should happen at once. It only bounds a failure.
const Patience = 60 * time.Second

// cluster is the one PostgreSQL server of a test binary. The first test that needs it starts it.
var cluster struct {
	once   sync.Once
	dir    string
	server *stack.Postgres
	admin  *bun.DB
	err    error
}

// Main runs a package's tests, stops their server, and fails if a goroutine is left. Call it from TestMain.
func Main(m *testing.M) {
	connect.QuietRedis()
	// Property tests are seeded. This comes before the command line is parsed, so that it can ask for another seed.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // a package without any has no such flag
	}
	status := m.Run()
	err := errors.Join(stopCluster(), exit())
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

// postgresArgs leaves benchmarks PostgreSQL's defaults.
func postgresArgs() []string {
	if flag.Lookup("test.bench").Value.String() != "" {
		return nil
	}
	// Autovacuum would visit the database of every test that has ended.
	return []string{"-c", "fsync=off", "-c", "full_page_writes=off", "-c", "autovacuum=off", "-c", "max_connections=400"}
}

func startCluster() (err error) {
	ctx := context.Background()
	if cluster.dir, err = os.MkdirTemp("", "sluice-test-"); err != nil {
		return err
	}
	if cluster.server, err = stack.NewPostgres(filepath.Join(cluster.dir, "postgres")); err != nil {
		return err
	}
	cluster.server.Args = postgresArgs()
	if err = cluster.server.Start(ctx); err != nil {
		return err
	}
	if cluster.admin, err = connect.Postgres(ctx, cluster.server.URL(), 0); err != nil {
		return err
	}
	if _, err = cluster.admin.ExecContext(ctx, `create database migrated`); err != nil {
		return err
	}
	template, err := connect.Postgres(ctx, cluster.server.DatabaseURL("migrated"), 0)
	if err != nil {
		return err
	}
	// The zone is one that is never UTC, so that a test shows where a zone is left out.
	return errors.Join(migrations.Apply(ctx, template), installation.InitTimezone(ctx, template, "Asia/Shanghai"), template.Close())
}

func stopCluster() error {
	if cluster.server == nil {
		return nil
	}
	var err error
	if cluster.admin != nil {
		err = cluster.admin.Close()
	}
	return errors.Join(err, cluster.server.Crash(context.Background()), os.RemoveAll(cluster.dir))
}

// DatabaseURL makes a database with Sluice's schema.
func DatabaseURL(t testing.TB) string { return database(t, "migrated") }

// EmptyDatabaseURL makes a database that Sluice has not touched.
func EmptyDatabaseURL(t testing.TB) string { return database(t, "template0") }

func database(t testing.TB, template string) string {
	t.Helper()
	cluster.once.Do(func() { cluster.err = startCluster() })
	require.NoError(t, cluster.err)
	name := "test_" + models.NewID()
	_, err := cluster.admin.ExecContext(t.Context(), `create database ? template ?`, bun.Ident(name), bun.Ident(template))
	require.NoError(t, err)
	return cluster.server.DatabaseURL(name)
}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *bun.DB {
	t.Helper()
	const size = 100 // a test may run the engines of several processes on it
	db, err := connect.PostgresPool(t.Context(), url, size, Patience)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// DB makes a database with Sluice's schema and connects to it.
func DB(t testing.TB) *bun.DB {
	t.Helper()
	return Open(t, DatabaseURL(t))
}

// RedisServer starts a Redis server that keeps nothing over a restart.
func RedisServer(t testing.TB, args ...string) *stack.Redis {
	t.Helper()
	server, err := stack.NewRedis(filepath.Join(Dir(t), "redis"))
	require.NoError(t, err)
	server.Args = append([]string{"--appendonly", "no"}, args...)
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

// Dir is like t.TempDir, but its path is short enough to hold sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sluice-test-") //nolint:usetesting // t.TempDir has the test's name in it
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Logger returns a logger whose lines show when the test fails.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), nil))
}
