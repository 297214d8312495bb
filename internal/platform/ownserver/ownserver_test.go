package ownserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func open(t *testing.T, dir string) *ownserver.Servers {
	t.Helper()
	s, err := ownserver.Open(t.Context(), dir, testbed.Logger(t), func(cause error) { assert.NoError(t, cause) })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestSlowServersLastWhileAnyoneNeedsThemAndKeepTheirData(t *testing.T) {
	// Too long for a socket, under a folder that only its owner can enter, with signs that URLs must escape.
	dir := filepath.Join(testbed.Dir(t), strings.Repeat("a long & winding+path ", 5))
	first, second := open(t, dir), open(t, dir)
	testbed.Exec(t, testbed.Open(t, first.Postgres.URL()), `create table kept as select 7 as n`)
	require.NoError(t, testbed.OpenRedis(t, first.Redis.URL()).Do(t.Context(), "set", "kept", "7").Err())

	require.NoError(t, first.Close())
	assert.Equal(t, 7, testbed.Value[int](t, testbed.Open(t, second.Postgres.URL()), `select n from kept`))

	require.NoError(t, second.Close())
	err := connect.NewPool().Open(t.Context(), second.Postgres.URL(), connect.PoolOptions{})
	require.ErrorContains(t, err, "cannot reach PostgreSQL")
	assert.NoFileExists(t, filepath.Join(dir, "servers", "redis", "redis.pid"))

	third := open(t, dir)
	assert.Equal(t, 7, testbed.Value[int](t, testbed.Open(t, third.Postgres.URL()), `select n from kept`))
	assert.Equal(t, "7", testbed.OpenRedis(t, third.Redis.URL()).Do(t.Context(), "get", "kept").Val())
}

func TestSlowServersAreTheOwnersAloneAndComeBackAfterACrash(t *testing.T) {
	dir := filepath.Join(testbed.Dir(t), "a b+c")
	s := open(t, dir)
	db, cache := testbed.Open(t, s.Postgres.URL()), testbed.OpenRedis(t, s.Redis.URL())

	info, err := os.Stat(filepath.Join(dir, "servers"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.Empty(t, testbed.Value[string](t, db, `show listen_addresses`))
	assert.Equal(t, "on", testbed.Value[string](t, db, `show fsync`))
	assert.Equal(t, "0", connect.FullClient(cache).ConfigGet(t.Context(), "port").Val()["port"])

	require.NoError(t, s.Postgres.Crash(t.Context()))
	require.NoError(t, s.Redis.Crash(t.Context()))
	testbed.UntilSQL(t, db, `select true`)
	testbed.Until(t, "Redis is back", func() bool { return cache.Ping(t.Context()).Err() == nil })
}

func TestSlowAFolderThatIsNoClusterIsLeftAlone(t *testing.T) {
	dir := testbed.Dir(t)
	precious := filepath.Join(dir, "servers", "postgres", "notes.txt")
	require.NoError(t, os.MkdirAll(filepath.Dir(precious), 0o700))
	require.NoError(t, os.WriteFile(precious, []byte("mine"), 0o600))

	_, err := ownserver.Open(t.Context(), dir, testbed.Logger(t), nil)
	require.ErrorContains(t, err, "is not a PostgreSQL cluster")
	assert.FileExists(t, precious)
	assert.NoFileExists(t, filepath.Join(dir, "servers", "redis", "redis.pid"), "Redis was left running")
}

func TestAMissingProgramComesWithItsInstallCommand(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	server, err := ownserver.NewRedis(filepath.Join(testbed.Dir(t), "redis"))
	require.NoError(t, err)
	assert.Regexp(t, "redis-server is not installed: run `.* install redis", server.Start(t.Context()))
}

func TestAServerThatCrashedStartsAgainAtOnce(t *testing.T) {
	t.Parallel()
	server := testbed.RedisServer(t)
	for range 40 { // the socket outlives the process's first thread in about one round of 15
		require.NoError(t, server.Crash(t.Context()))
		require.NoError(t, server.Start(t.Context()))
	}
}
