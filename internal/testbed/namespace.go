package testbed

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/connect"
)

// Namespace returns the name under which the installation in a database keeps its keys in Redis.
func Namespace(t testing.TB, databaseURL string) string {
	t.Helper()
	var namespace installation.Namespace
	db := connect.NewPool()
	require.NoError(t, db.Open(t.Context(), databaseURL, connect.PoolOptions{IdleTransactionTimeout: Patience, OnConnect: namespace.Connected}))
	defer db.Close()
	require.NoError(t, namespace.Load(t.Context(), db))
	return namespace.Name()
}

// OpenRedis returns a client that sees the keys which the site's processes see.
func (s *Site) OpenRedis() connect.Redis {
	s.t.Helper()
	name := Namespace(s.t, s.DatabaseURL)
	client := connect.NewNamespacedRedis(func() string { return name })
	require.NoError(s.t, client.Open(s.Redis.URL()))
	s.t.Cleanup(func() { require.NoError(s.t, client.Close()) })
	return client
}
