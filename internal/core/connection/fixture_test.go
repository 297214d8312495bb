package connection_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func newService(t *testing.T, url string) *connection.Service {
	t.Helper()
	s := &connection.Service{DB: testbed.Open(t, url), DatabaseURL: url}
	t.Cleanup(s.Close)
	return s
}

// asUser runs users' SQL on Sluice's own database.
func asUser(t *testing.T, s *connection.Service, sql string) error {
	t.Helper()
	database, err := s.Database(t.Context(), s.DB, "", sql)
	require.NoError(t, err)
	own, ok := database.(*connection.OwnDatabase)
	require.True(t, ok)
	return connection.Granting(t.Context(), own, func() error {
		_, err := own.Pool().Exec(t.Context(), sql)
		return err
	})
}
