package engine

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// halfDone starts a worker on a run of twelve tasks, and holds the first four inside their transactions.
func halfDone(t *testing.T, databaseURL string) (b *bed, g *gate, finish func()) {
	g = newGate(t)
	b = newBedOn(t, databaseURL, func(ctx context.Context, task worker.Task, arg string) error {
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			err := write(arg)(ctx, tx)
			g.pass()
			return err
		})
	})
	args := strings.Split("abcdefghijkl", "")
	b.start("", args...)
	b.exec(`update sluice.task set max_retries = 0`)
	b.work()
	for range b.Concurrency {
		g.await()
	}
	return b, g, func() {
		g.open()
		b.until(`select end_datetime is not null from sluice.run`)
		assert.Equal(t, args, b.effects())
		assert.Equal(t, 1, b.count(`sluice.run where status = 'succeeded' and tasks_ok = 12`))
	}
}

func TestWorkResumesAfterFLUSHALL(t *testing.T) {
	t.Parallel()
	b, _, finish := halfDone(t, testbed.DatabaseURL(t))
	require.NoError(t, b.redis.Do(t.Context(), "flushall").Err())
	finish()
	assert.Equal(t, 12, b.count(`sluice.task_attempt`))
}

func TestWorkResumesAfterRedisRestarts(t *testing.T) {
	t.Parallel()
	b, g, finish := halfDone(t, testbed.DatabaseURL(t))
	require.NoError(t, b.redisServer.Crash(t.Context()))
	g.open()
	b.until(`select count(*) = 4 from effect`)
	require.NoError(t, b.redisServer.Start(t.Context()))
	finish()
	assert.Equal(t, 12, b.count(`sluice.task_attempt`), "what ended during the outage did not run again")
}

func TestSlowWorkResumesAfterPostgreSQLCrashes(t *testing.T) {
	t.Parallel()
	server := testbed.PostgresServer(t)
	require.NoError(t, migrations.Apply(t.Context(), testbed.Open(t, server.URL())))

	b, g, finish := halfDone(t, server.URL())
	// This one fails outside its transaction, on a read of its own.
	reading := newGate(t)
	reader := b.peer(worker.Type[string]("reader").Handler(func(ctx context.Context, task worker.Task, _ string) error {
		reading.pass()
		_, err := b.db.ExecContext(ctx, `select`)
		return err
	}))
	read, err := reader.Enqueue(t.Context(), worker.Request{Type: "reader", Retry: &worker.Retry{}})
	require.NoError(t, err)
	refused := make(chan struct{}, 1)
	reader.log = slog.New(slog.NewTextHandler(signalOn{"cannot record", refused}, nil))
	reader.work()
	reading.await()

	require.NoError(t, server.Crash(t.Context()))
	g.open()
	reading.open()
	testbed.Receive(t, refused)
	require.NoError(t, server.Start(t.Context()))
	finish()
	assert.Equal(t, models.Finished, b.ended(read.ID).Status)
	assert.Equal(t, 5, b.count(`sluice.task_attempt where result = 'interrupted'`))
}

// signalOn is a log that tells when a line holds a text.
type signalOn struct {
	text string
	seen Signal
}

func (s signalOn) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(s.text)) {
		s.seen.Raise()
	}
	return len(line), nil
}

func TestAWorkerCutOffForALeaseStopsItsHandlers(t *testing.T) {
	t.Parallel()
	g, cause := newGate(t), make(chan error, 1)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error {
		defer func() { cause <- context.Cause(ctx) }()
		return g.passUnlessStopped(ctx)
	})
	r := b.silent()
	go r.take(t.Context(), b.enqueue(""))
	g.await()
	require.Error(t, r.leases.runOnce(expired(t)))
	assert.Empty(t, cause, "one failed renewal loses nothing")
	for a := range r.leases.held {
		r.leases.held[a] = time.Now().Add(-b.Lease)
	}
	require.Error(t, r.leases.runOnce(expired(t)))
	require.ErrorIs(t, testbed.Receive(t, cause), errLeaseLost)
}
