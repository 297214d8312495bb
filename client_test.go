package sluice_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// The workers of these tests are the example's.
func TestMain(m *testing.M) { testbed.MainOf(m, ExampleMain) }

func shop(t *testing.T) (*testbed.Site, *sluice.Client) {
	site := testbed.NewSite(t)
	testbed.Exec(t, site.DB, `create table orders (id int, shipped bool not null default false); insert into orders values (1), (2), (3)`)
	client, err := sluice.NewClient(t.Context(), sluice.ClientOptions{DatabaseURL: site.DatabaseURL, RedisURL: site.Redis.URL()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return site, client
}

func TestEnqueue(t *testing.T) {
	t.Parallel()
	site, client := shop(t)

	first, err := client.Enqueue(t.Context(), Ship.Request(Order{1}, worker.WithUniqueKey("k")))
	require.NoError(t, err)
	second, err := client.Enqueue(t.Context(), Ship.Request(Order{2}, worker.WithUniqueKey("k")))
	require.NoError(t, err)
	assert.Equal(t, sluice.Enqueued{ID: first.ID, Duplicate: true}, second)
	_, err = client.Enqueue(t.Context(), worker.Request{Type: "JOB_DATA_DOWNLOAD"})
	require.ErrorContains(t, err, "Sluice's own task types")

	site.Start("worker")
	testbed.UntilSQL(t, site.DB, `select array_agg(id) = '{1}' from orders where shipped`)
}

func TestEnqueueTxRunsOnlyWhatCommitsEvenWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	site, client := shop(t)
	ctx := t.Context()
	site.Start("worker").Logged("worker started")
	require.NoError(t, site.Redis.Crash(ctx))

	for id, commits := range map[int]bool{1: false, 2: true} {
		tx, err := site.DB.DB.BeginTx(ctx, nil)
		require.NoError(t, err)
		_, err = client.EnqueueTx(ctx, tx, Ship.Request(Order{id}))
		require.NoError(t, err)
		if commits {
			require.NoError(t, tx.Commit())
		} else {
			require.NoError(t, tx.Rollback())
		}
	}
	conn, err := pgx.Connect(ctx, site.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(context.WithoutCancel(ctx))
	require.NoError(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, duplicate := range []bool{false, true} {
			task, err := client.EnqueuePgx(ctx, tx, Ship.Request(Order{3}, worker.WithUniqueKey("k")))
			require.NoError(t, err)
			assert.Equal(t, duplicate, task.Duplicate)
		}
		return nil
	}))

	require.NoError(t, site.Redis.Start(ctx))
	testbed.UntilSQL(t, site.DB, `select array_agg(id order by id) = '{2,3}' from orders where shipped`)
	assert.Equal(t, 2, testbed.Value[int](t, site.DB, `select count(*) from sluice.task`))
}
