package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestAwaitWorksInlineOnlyForItsRunAndThoseAheadOfIt(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	b.enqueue("no run")
	b.start("another lane", "beside")
	b.start("lane", "spawn first")
	b.start("lane", "second")
	own := b.start("lane", "own")
	b.start("lane", "behind")
	assert.Equal(t, models.RunSucceeded, b.await(own).Status)
	assert.Equal(t, []string{"first", "own", "second", "spawn first"}, b.effects())
	assert.Equal(t, []string{b.idOf("no run") + "-1", b.idOf("beside") + "-1"}, b.pending())
}

func TestAwaitWorksInlineOnceTheLastWorkerHasDied(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.exec(`insert into sluice.process (id, role, queues, lease_datetime) values ('w', 'worker', '{job}', now() + interval '1h')`)
	id := b.start("", "taken", "waiting")
	b.claimAndDie(b.idOf("taken"))
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	looks := 0
	run, err := b.awaitWith(ctx, id, func(*models.Run) {
		if looks++; looks == 5 {
			assert.Equal(t, 1, b.count(`sluice.task_attempt`), "it leaves the run to a worker that is alive")
			b.exec(`update sluice.process set lease_datetime = now()`)
			b.lapse()
		}
	})
	require.NoError(t, err)
	assert.Equal(t, models.RunSucceeded, run.Status)
	assert.Equal(t, []string{"taken", "waiting"}, b.effects())
}

func TestAnInterruptedAwaitLeavesItsRunToOthers(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		if err := task.Checkpoint(ctx, 1, write(arg, "child")); err != nil {
			return err
		}
		interrupt()
		<-ctx.Done()
		return ctx.Err()
	})
	b.Concurrency = 1
	id := b.start("", "parent")
	_, err := b.awaitWith(ctx, id, func(*models.Run) {})
	require.ErrorIs(t, err, context.Canceled)
	b.peer(job.Handler(record)).work()
	b.until(`select status = 'succeeded' and tasks_ok = 2 from sluice.run`)
	assert.Equal(t, "released finished", b.history(b.idOf("parent")))
}

func TestAwaitNeedsNoRedis(t *testing.T) {
	t.Parallel()
	b := newBed(t, acting)
	require.NoError(t, b.redisServer.Crash(t.Context()))
	assert.Equal(t, models.Tally{Total: 2, OK: 2}, b.await(b.start("", "spawn ok")).Tasks)

	// Until Redis is back, go-redis redials from a goroutine that would outlive the test.
	require.NoError(t, b.redisServer.Start(t.Context()))
	testbed.Until(t, "Redis is back", func() bool { return b.redis.Ping(t.Context()).Err() == nil })
}

func TestAwaitRefusesAnUnknownRun(t *testing.T) {
	t.Parallel()
	_, err := newBed(t, record).awaitWith(t.Context(), "nothing", func(*models.Run) {})
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}
