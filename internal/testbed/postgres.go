package testbed

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
)

// postgresArgs leaves benchmarks PostgreSQL's defaults.
func postgresArgs() []string {
	if benchmarking() {
		return nil
	}
	return []string{"-c", "fsync=off", "-c", "full_page_writes=off", "-c", "autovacuum=off", "-c", "max_connections=400"}
}

// makeEmptyCluster runs initdb, once for the run. Every other cluster is a copy of the folder that it returns.
func makeEmptyCluster() (string, error) {
	dir, err := newFolder()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "postgres")
	server, err := ownserver.NewPostgres(dir)
	if err != nil {
		return "", err
	}
	return dir, errors.Join(server.Start(context.Background()), server.Stop(context.Background()))
}

// newCluster makes a cluster in dir, and does not start it.
func newCluster(dir string, args ...string) (*ownserver.Postgres, error) {
	empty, err := shared("initdb")
	if err != nil {
		return nil, err
	}
	server, err := ownserver.NewPostgres(dir)
	server.Args = slices.Concat(postgresArgs(), args)
	return server, errors.Join(err, copyFolder(empty, dir))
}

// PostgresServer starts a cluster for one test, which may crash or reconfigure it. args are further arguments for postgres.
// The cluster's folder is that of its socket. All such clusters have the same system identifier.
func PostgresServer(t testing.TB, args ...string) *ownserver.Postgres {
	t.Helper()
	server, err := newCluster(filepath.Join(Dir(t), "postgres"), args...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Crash(context.Background())) })
	require.NoError(t, server.Start(t.Context()))
	return server
}

func startSharedCluster(args ...string) (*ownserver.Postgres, error) {
	dir, err := newFolder()
	if err != nil {
		return nil, err
	}
	server, err := newCluster(filepath.Join(dir, "postgres"), args...)
	if err != nil {
		return nil, err
	}
	return server, server.Start(context.Background())
}

// startPostgres starts the server that most tests use. Its database migrated is the template that has Sluice's schema.
func startPostgres() (string, error) {
	ctx := context.Background()
	server, err := startSharedCluster("-c", "max_connections=1000")
	if err != nil {
		return "", err
	}
	if err := administer(server.URL(), `create database migrated`); err != nil {
		return "", err
	}
	template := connect.NewPool()
	if err := template.Open(ctx, server.DatabaseURL("migrated"), connect.PoolOptions{}); err != nil {
		return "", err
	}
	// The zone is one that is never UTC, so that a test shows where a zone is left out.
	err = errors.Join(migrations.Apply(ctx, template.DB), installation.InitTimezone(ctx, template.DB, "Asia/Shanghai"), template.Close())
	return server.URL(), err
}

// startLogical starts a second server, since making a slot waits for every open transaction on its server.
func startLogical() (string, error) {
	server, err := startSharedCluster("-c", "wal_level=logical", "-c", "max_replication_slots=100", "-c", "max_wal_senders=100")
	if err != nil {
		return "", err
	}
	return server.URL(), nil
}

// idleAdmins holds the connections that administer is not using, as a chan *pgconn.PgConn for each server's URL.
var idleAdmins sync.Map

// administer runs a statement as the superuser. It keeps its connections, since a new one costs more than most statements.
func administer(server, statement string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	stored, known := idleAdmins.LoadOrStore(server, make(chan *pgconn.PgConn, 2))
	idle := stored.(chan *pgconn.PgConn) //nolint:errcheck // nothing else is stored
	if !known {
		onExit(func() error {
			for len(idle) > 0 {
				_ = (<-idle).Close(context.Background()) // the server may have stopped
			}
			return nil
		})
	}
	var conn *pgconn.PgConn
	select {
	case conn = <-idle:
	default:
		if conn, err = pgconn.Connect(ctx, server); err != nil {
			return err
		}
	}
	if err := conn.Exec(ctx, statement).Close(); err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	select {
	case idle <- conn:
		return nil
	default:
		return conn.Close(ctx)
	}
}

// DatabaseURL makes a database with Sluice's schema. Other tests use its server at the same time, so a role needs a
// name that is unique, and a query of pg_stat_activity or pg_locks must name the database.
func DatabaseURL(t testing.TB) string { return database(t, "postgres", "migrated") }

// EmptyDatabaseURL makes a database that Sluice has not touched.
func EmptyDatabaseURL(t testing.TB) string { return database(t, "postgres", "template0") }

// LogicalURL makes an empty database on a PostgreSQL server whose log can be followed.
func LogicalURL(t testing.TB) string { return database(t, "logical", "template0") }

// database copies a template on one of the shared servers, and drops the copy when the test ends.
func database(t testing.TB, serverName, template string) string {
	t.Helper()
	server, err := shared(serverName)
	require.NoError(t, err)
	name := "test_" + models.NewID()
	// Copying the files is several times cheaper than writing them to the log. PostgreSQL 14 always copies, and refuses the option.
	create := `create database ` + name + ` template ` + template
	if administer(server, create+` strategy file_copy`) != nil {
		require.NoError(t, administer(server, create))
	}
	// Dropping only frees memory. It fails while a slot is in use, and the database then stays until the run ends.
	t.Cleanup(func() { _ = administer(server, `drop database `+name+` with (force)`) })
	address, err := url.Parse(server)
	require.NoError(t, err)
	address.Path = "/" + name
	return address.String()
}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *bun.DB {
	t.Helper()
	const size = 100 // a test may run the engines of several processes on it
	db := connect.NewPool()
	require.NoError(t, db.Open(t.Context(), url, connect.PoolOptions{Size: size, IdleTransactionTimeout: Patience}))
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db.DB
}

// DB makes a database with Sluice's schema and connects to it.
func DB(t testing.TB) *bun.DB {
	t.Helper()
	return Open(t, DatabaseURL(t))
}
