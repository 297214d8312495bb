package connect_test

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
)

var smallest = connect.ShareSizes(connect.MinPoolSize)

func smallestPool(t *testing.T) (context.Context, *bun.DB) {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	db := connect.NewPool()
	require.NoError(t, db.Open(ctx, testbed.EmptyDatabaseURL(t), connect.PoolOptions{Size: connect.MinPoolSize, IdleTransactionTimeout: testbed.Patience}))
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return ctx, db.DB
}

// hold takes n connections until the test ends.
func hold(ctx context.Context, t *testing.T, db *bun.DB, n int) {
	for range n {
		conn, err := db.Conn(ctx)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
	}
}

func TestAPoolOpensNoMoreConnectionsThanItsSize(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	var users sync.WaitGroup
	var backends sync.Map
	for i := range 200 {
		users.Go(func() {
			var pid int
			err := db.NewRaw(`select pg_backend_pid() from pg_sleep(0.005)`).Scan(connect.WithShare(ctx, connect.Share(i%len(smallest))), &pid)
			if err == nil {
				backends.Store(pid, true)
			} else {
				assert.ErrorIs(t, err, connect.ErrBusy)
			}
		})
	}
	users.Wait()
	opened := 0
	for range backends.Range {
		opened++
	}
	assert.Greater(t, opened, 1)
	assert.LessOrEqual(t, opened, connect.MinPoolSize)
}

func TestCallersAndHandlersLeaveTheEngineItsConnections(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	hold(ctx, t, db, smallest[connect.Tasks])
	hold(connect.WithShare(ctx, connect.Callers), t, db, smallest[connect.Callers])

	for _, share := range []connect.Share{connect.Attempts, connect.Loops, connect.Monitoring, connect.Leases, connect.Recovery} {
		hold(connect.WithShare(ctx, share), t, db, smallest[share])
	}
	require.ErrorIs(t, db.PingContext(connect.WithShare(ctx, connect.Callers)), connect.ErrBusy)
}

func TestDownloadsLeaveOtherCallersAConnection(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	ctx = connect.WithShare(ctx, connect.Callers)
	hold(connect.AsDownload(ctx), t, db, smallest[connect.Callers]/2)

	require.ErrorIs(t, db.PingContext(connect.AsDownload(ctx)), connect.ErrBusy)
	require.NoError(t, db.PingContext(ctx))
}

func TestTransactionsThatFillTheirShareStillGetFurtherConnections(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	var begun, jobs sync.WaitGroup
	begun.Add(smallest[connect.Tasks])
	for range smallest[connect.Tasks] {
		jobs.Go(func() {
			assert.NoError(t, db.RunInTx(connect.TrackTransactions(ctx), nil, func(ctx context.Context, _ bun.Tx) error {
				begun.Done()
				begun.Wait()
				return db.RunInTx(ctx, nil, func(ctx context.Context, _ bun.Tx) error { return db.PingContext(ctx) })
			}))
		})
	}
	jobs.Wait()
}

func TestACutConnectionFreesItsPlace(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	for range smallest[connect.Tasks] + 1 {
		conn, err := db.Conn(ctx)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		cut, err := connect.Aborter(conn)
		require.NoError(t, err)
		cut()
		require.Error(t, conn.PingContext(ctx))
	}
}

func TestAJobKnowsWhetherItMayHaveCommitted(t *testing.T) {
	t.Parallel()
	ctx, db := smallestPool(t)
	testbed.Exec(t, db, `create table once (n int unique deferrable initially deferred)`)
	for statement, want := range map[string]bool{
		`insert into once values (1)`:      true,
		`insert into once values (2), (2)`: false, // the commit is refused
		`select 1 / 0`:                     false,
	} {
		job := connect.TrackTransactions(ctx)
		err := db.RunInTx(job, nil, func(ctx context.Context, tx bun.Tx) error {
			_, err := tx.ExecContext(ctx, statement)
			return err
		})
		assert.Equal(t, want, err == nil, statement)
		assert.Equal(t, want, connect.MayHaveCommitted(job), statement)
	}
}

func TestACallerWaitsOnlyBrieflyForAFullPoolOfPgx(t *testing.T) {
	t.Parallel()
	config, err := pgxpool.ParseConfig(testbed.EmptyDatabaseURL(t))
	require.NoError(t, err)
	config.MaxConns, config.ConnConfig.Tracer = 1, connect.CallerWaitTracer{}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	caller := connect.WithShare(t.Context(), connect.Callers)
	conn, err := pool.Acquire(caller)
	require.NoError(t, err)
	defer conn.Release()

	require.ErrorIs(t, pool.Ping(caller), context.DeadlineExceeded)
}

func TestRedisHasABoundThatItsURLCanChange(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]int{"": 20, "?pool_size=3": 3} {
		client := testbed.OpenRedis(t, "unix:///nowhere/redis.sock"+query) // it does not connect
		assert.Equal(t, want, connect.FullClient(client).Options().PoolSize)
	}
}
