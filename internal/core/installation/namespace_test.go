package installation_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// startCluster starts the cluster in dir, and makes it first if there is none.
func startCluster(t *testing.T, dir string) *ownserver.Postgres {
	server, err := ownserver.NewPostgres(dir)
	require.NoError(t, err)
	server.Args = []string{"-c", "fsync=off"}
	require.NoError(t, server.Start(t.Context()))
	t.Cleanup(func() { assert.NoError(t, server.Crash(context.Background())) })
	return server
}

// restore gives a database the part of a dump that the namespace depends on.
func restore(t *testing.T, url string) {
	testbed.Exec(t, testbed.Open(t, url), `
		create schema sluice; create table sluice.installation as select 'the same' as id;
		grant usage on schema sluice to public; grant select on sluice.installation to public`)
}

func TestSlowTheNamespaceIsThatOfAStandbyAndNotThatOfACopy(t *testing.T) {
	t.Parallel()
	dir := testbed.Dir(t)
	primaryDir, standbyDir := filepath.Join(dir, "primary"), filepath.Join(dir, "standby")
	primary := startCluster(t, primaryDir)
	restore(t, primary.URL())
	name := testbed.Namespace(t, primary.URL())

	admin := testbed.Open(t, primary.URL())
	testbed.Exec(t, admin, `create role plain login`)
	assert.Equal(t, name, testbed.Namespace(t, strings.Replace(primary.URL(), "sluice@", "plain@", 1)), "for a role without rights")

	testbed.Exec(t, admin, `create database copy`)
	restore(t, primary.DatabaseURL("copy"))
	assert.NotEqual(t, name, testbed.Namespace(t, primary.DatabaseURL("copy")), "a copy in the same cluster")

	require.NoError(t, primary.Stop(t.Context()))
	require.NoError(t, exec.CommandContext(t.Context(), "cp", "-Rp", primaryDir, standbyDir).Run())
	require.NoError(t, os.WriteFile(filepath.Join(standbyDir, "standby.signal"), nil, 0o666)) // the cluster's owner opens it
	standby := startCluster(t, standbyDir)
	conn, err := pgx.Connect(t.Context(), standby.URL()) // a pool would refuse a standby
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var ok bool
	require.NoError(t, conn.QueryRow(t.Context(), `select pg_promote()`).Scan(&ok))
	require.True(t, ok)
	promoted := testbed.Open(t, standby.URL())
	assert.Equal(t, name, testbed.Namespace(t, standby.URL()), "after a failover")

	testbed.Exec(t, promoted, `update sluice.installation set id = 'another'`)
	assert.NotEqual(t, name, testbed.Namespace(t, standby.URL()), "another installation on a clone of the server")

	testbed.Exec(t, promoted, `revoke execute on function pg_control_system() from public`)
	assert.Equal(t, testbed.Namespace(t, standby.URL()), testbed.Namespace(t, strings.Replace(standby.URL(), "sluice@", "plain@", 1)),
		"for a role that may call pg_control_system() and one that may not")
}

func TestSlowAProcessMovesToTheNamespaceOfAClusterThatReplacesItsOwn(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(testbed.Dir(t), "postgres")
	server := startCluster(t, dir)
	restore(t, server.URL())
	var namespace installation.Namespace
	db := connect.NewPool()
	require.NoError(t, db.Open(t.Context(), server.URL(), connect.PoolOptions{OnConnect: namespace.Connected}))
	defer db.Close()
	require.NoError(t, namespace.Load(t.Context(), db))
	before := namespace.Name()

	require.NoError(t, server.Crash(t.Context()))
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, server.Start(t.Context()))
	restore(t, server.URL())
	testbed.UntilSQL(t, db, `select true`)
	assert.NotEqual(t, before, namespace.Name())
	assert.Equal(t, testbed.Namespace(t, server.URL()), namespace.Name())
}
