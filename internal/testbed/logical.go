package testbed

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/stack"
	"github.com/sluice/sluice/models"
)

// logical is a server of its own, since making a slot waits for every open transaction on it.
var logical = sync.OnceValues(func() (*stack.Postgres, error) {
	dir, err := SharedDir()
	if err != nil {
		return nil, err
	}
	server, err := stack.NewPostgres(filepath.Join(dir, "postgres"))
	if err != nil {
		return nil, err
	}
	server.Args = append(postgresArgs(), "-c", "wal_level=logical", "-c", "max_replication_slots=100", "-c", "max_wal_senders=100")
	onExit(func() error { return server.Crash(context.Background()) })
	return server, server.Start(context.Background())
})

// LogicalURL makes an empty database on a PostgreSQL server whose log can be followed.
func LogicalURL(t testing.TB) string {
	t.Helper()
	server, err := logical()
	require.NoError(t, err)
	conn, err := pgx.Connect(t.Context(), server.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())
	name := "test_" + models.NewID()
	_, err = conn.Exec(t.Context(), `create database `+name)
	require.NoError(t, err)
	return server.DatabaseURL(name)
}
