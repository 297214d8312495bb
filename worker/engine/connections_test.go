package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestTheEngineGoesOnWhileHandlersHoldAllTheirConnections(t *testing.T) {
	t.Parallel()
	url := testbed.DatabaseURL(t)
	b := newBedOn(t, url, nil)
	small := connect.NewPool()
	require.NoError(t, small.Open(t.Context(), url, connect.PoolOptions{Size: connect.MinPoolSize, IdleTransactionTimeout: testbed.Patience}))
	t.Cleanup(func() { require.NoError(t, small.Close()) })
	holding := make(chan struct{}, b.Concurrency)
	w := b.peer(job.Handler(func(ctx context.Context, task worker.Task, arg string) error {
		if arg != "hold" {
			return nil
		}
		return task.Finish(ctx, func(context.Context, worker.Tx) error {
			if err := small.PingContext(ctx); err != nil { // a second connection, under the attempt's own context
				return err
			}
			holding <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		})
	}))
	w.db = small.DB
	w.work()
	var runs []string
	for range connect.ShareSizes(connect.MinPoolSize)[connect.Tasks] {
		runs = append(runs, b.start("", "hold"))
		testbed.Receive(t, holding)
	}

	// A task is dispatched, claimed and finished, and its run ends.
	b.start("lane", "first")
	b.start("lane", "queued")
	assert.Equal(t, models.Finished, b.ended(b.idOf("queued")).Status)
	// The renewal of leases brings the cancel, and the attempts' ends are recorded.
	for _, id := range runs {
		inTx(b, func(ctx context.Context, tx *Tx) (int, error) { return tx.CancelRun(ctx, id) })
		b.until(`select status = 'cancelled' from sluice.run where id = ?`, id)
	}
}

func TestPurgingAndWatchingARunGoOnWhileHandlersHoldAllTheirConnections(t *testing.T) {
	t.Parallel()
	url := testbed.DatabaseURL(t)
	b := newBedOn(t, url, nil)
	run := b.backlog(3)
	b.exec(`update sluice.task set dispatch = dispatch + 1`)
	small := connect.NewPool()
	require.NoError(t, small.Open(t.Context(), url, connect.PoolOptions{Size: connect.MinPoolSize, IdleTransactionTimeout: testbed.Patience}))
	t.Cleanup(func() { require.NoError(t, small.Close()) })
	for range connect.ShareSizes(connect.MinPoolSize)[connect.Tasks] {
		held, err := small.Conn(t.Context())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, held.Close()) })
	}
	w, queues, done := b.peer(), make(chan string, 1), make(chan struct{})
	w.db = small.DB
	queues <- "job"
	go func() { defer close(done); w.purgeFronts(t.Context(), queues) }()
	t.Cleanup(func() { <-done })
	testbed.Until(t, "the queue is empty", func() bool { return len(b.pending()) == 0 })

	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	_, err := w.Obstacles(ctx, run)
	assert.NoError(t, err)
}
