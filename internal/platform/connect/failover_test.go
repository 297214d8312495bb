package connect_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
)

func supervised(t *testing.T, url string, need connect.Need) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	connect.Supervise(config, need)
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { connect.Hangup(t.Context(), conn) })
	}
	return conn, err
}

func valueOn(t *testing.T, conn *pgconn.PgConn, query string) string {
	result := conn.ExecParams(t.Context(), query, nil, nil, nil, nil).Read()
	require.NoError(t, result.Err)
	return string(result.Rows[0][0])
}

func TestSlowALoginFindsTheServerThatItNeeds(t *testing.T) {
	t.Parallel()
	servers := testbed.NewReplicated(t)
	both := servers.BothHostsURL("postgres")
	onStandby := func(url string, need connect.Need) bool {
		conn, err := supervised(t, url, need)
		require.NoError(t, err)
		return valueOn(t, conn, `select pg_is_in_recovery()`) == "t"
	}

	servers.Demote(testbed.BecomesStandby)
	for _, url := range []string{both, servers.URL()} {
		assert.True(t, onStandby(url, connect.AnyServer), "while there is no primary")
		_, err := supervised(t, url, connect.Primary)
		require.ErrorIs(t, err, connect.ErrPostgresReadOnly)
	}

	servers.Promote()
	assert.False(t, onStandby(both, connect.Primary))
	assert.False(t, onStandby(both, connect.AnyServer))
	assert.True(t, onStandby(both+"&target_session_attrs=prefer-standby", connect.AnyServer))
	assert.False(t, onStandby(both+"&default_transaction_read_only=on", connect.AnyServer), "a read-only session on the primary")
}

func TestSlowAStatementOnAPrimaryThatHangsEndsOnceThereIsAnother(t *testing.T) {
	t.Parallel()
	servers := testbed.NewReplicated(t)
	conn, err := supervised(t, servers.URL(), connect.AnyServer)
	require.NoError(t, err)
	testbed.UntilSQL(t, testbed.Open(t, servers.Primary().DatabaseURL("template1")),
		`select exists (select from pg_stat_activity where application_name = 'sluice monitor' and datname = 'postgres' and query <> '')`)

	servers.Demote(testbed.Hangs)
	ended := make(chan error, 1)
	go func() { ended <- conn.Ping(context.WithoutCancel(t.Context())) }()
	servers.Promote()
	require.Error(t, testbed.Receive(t, ended))
}

func TestAServerThatOnlyFailsTheMonitorKeepsItsConnections(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	conn, err := supervised(t, url, connect.Primary)
	require.NoError(t, err)
	const monitors = ` from pg_stat_activity where application_name = 'sluice monitor' and datname = current_database() and state = 'idle' and query <> ''`
	for range 2 {
		testbed.Until(t, "the monitor has logged in", func() bool {
			return valueOn(t, conn, `select count(pg_terminate_backend(pid, 5000))`+monitors) == "1"
		})
	}
	require.NoError(t, conn.Ping(t.Context()))
}
