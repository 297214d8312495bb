package ownserver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowAServerThatRestartsDoNotBringBackIsReportedWithItsLog(t *testing.T) {
	t.Parallel()
	dir, failures := testbed.Dir(t), make(chan error, 100)
	s, err := ownserver.Open(t.Context(), dir, testbed.Logger(t), func(cause error) { failures <- cause })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })

	require.NoError(t, os.WriteFile(filepath.Join(dir, "servers", "postgres", "postgresql.conf"), []byte("no_such_setting = 1"), 0o600))
	require.NoError(t, s.Postgres.Crash(t.Context()))
	require.Regexp(t, `(?s)PostgreSQL keeps stopping.*no_such_setting`, testbed.Receive(t, failures))
}
