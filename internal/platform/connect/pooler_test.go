package connect_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestSlowAPoolerThatSharesSessionsIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings []string
		// idle is how many sessions wait in the pool.
		idle int
	}{
		"transaction mode":         {[]string{"pool_mode = transaction"}, 0},
		"statement mode":           {[]string{"pool_mode = statement"}, 0},
		"with a single session":    {[]string{"pool_mode = transaction", "default_pool_size = 1"}, 0},
		"with idle sessions":       {[]string{"pool_mode = transaction"}, 3},
		"with two used by turns":   {[]string{"pool_mode = transaction", "server_round_robin = 1"}, 2},
		"with three used by turns": {[]string{"pool_mode = transaction", "server_round_robin = 1"}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testbed.PgBouncer(t, testbed.EmptyDatabaseURL(t), testbed.Pooling{Settings: c.settings})
			neighbour := func() *pgx.Conn {
				conn, err := pgx.Connect(t.Context(), url+"&default_query_exec_mode=simple_protocol")
				require.NoError(t, err)
				t.Cleanup(func() { connect.Hangup(t.Context(), conn.PgConn()) })
				return conn
			}
			var open []pgx.Tx
			for range c.idle {
				tx, err := neighbour().Begin(t.Context())
				require.NoError(t, err)
				open = append(open, tx)
			}
			for _, tx := range open {
				require.NoError(t, tx.Commit(t.Context()))
			}

			err := connect.NewPool().Open(t.Context(), url+"&search_path=ours", connect.PoolOptions{})
			require.ErrorContains(t, err, "a pooler in transaction or statement mode")
			assert.Contains(t, err.Error(), "pool_mode to session, or point SLUICE_DATABASE_URL at PostgreSQL itself")
			assert.Equal(t, fault.Invalid, fault.KindOf(err))

			var path string
			require.NoError(t, neighbour().QueryRow(t.Context(), `show search_path`).Scan(&path))
			assert.Equal(t, `"$user", public`, path, "no setting is left for other applications to find")
		})
	}
}

func TestSlowTheSettingsOfAURLHoldBehindPgBouncer(t *testing.T) {
	t.Parallel()
	url := testbed.PgBouncer(t, testbed.EmptyDatabaseURL(t), testbed.Pooling{})
	db := testbed.Open(t, url+"&search_path=app,public&lock_timeout=7s&app.note=it%27s%20a%20%5C")
	assert.Equal(t, `app,public 7s it's a \`, testbed.Value[string](t, db,
		`select concat_ws(' ', current_setting('search_path'), current_setting('lock_timeout'), current_setting('app.note'))`))

	err := connect.NewPool().Open(t.Context(), url+"&options=-c%20lock_timeout%3D7s", connect.PoolOptions{})
	require.ErrorContains(t, err, "write each setting as a parameter of its own")
}

func TestSlowAPoolerWithRoomForOneSessionIsRefused(t *testing.T) {
	t.Parallel()
	url := testbed.PgBouncer(t, testbed.EmptyDatabaseURL(t), testbed.Pooling{Settings: []string{"default_pool_size = 1"}})
	err := connect.NewPool().Open(t.Context(), url+"&connect_timeout=2", connect.PoolOptions{})
	require.ErrorContains(t, err, "no room for a second session: raise the pooler's pool size")
}
