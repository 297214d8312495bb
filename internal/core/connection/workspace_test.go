package connection_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestTheWorkspaceOpensWhileAnotherTransactionCreatesOrGrantsIt(t *testing.T) {
	t.Parallel()
	s := newService(t, testbed.DatabaseURL(t))
	role := usersRole(t, s)
	for _, change := range []string{`create schema workspace`, `grant usage on schema workspace to ` + role} {
		own, err := s.OwnTables(t.Context())
		require.NoError(t, err)
		other, err := s.DB.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		testbed.Exec(t, other, change)
		opened := make(chan error, 1)
		go func() { opened <- own.OpenWorkspace(t.Context()) }()
		testbed.UntilSQL(t, s.DB, `select exists (select from pg_stat_activity where datname = current_database() and wait_event = 'transactionid')`)
		require.NoError(t, other.Commit())
		require.NoError(t, testbed.Receive(t, opened), change)
		assert.True(t, testbed.Value[bool](t, s.DB, `select has_schema_privilege(?, 'workspace', 'create')`, role))
		testbed.Exec(t, s.DB, `revoke all on schema workspace from `+role)
	}
}
