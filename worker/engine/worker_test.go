package engine

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestShutdownHandsATaskBackAndSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { return g.passUnlessStopped(ctx) })
	stop := b.work()
	id := b.enqueue("", noRetry)
	g.await()
	b.until(`select count(*) = 1 from sluice.process`)
	stop()
	task := b.task(id)
	assert.Equal(t, models.Ready, task.Status)
	assert.Zero(t, task.RetryCount+task.Interruptions)
	processes, err := b.Processes(t.Context())
	require.NoError(t, err)
	assert.Empty(t, processes)

	g.open()
	b.work()
	b.ended(id)
	assert.Equal(t, "released finished", b.history(id))
}

func TestShutdownLetsRunningTasksFinishAndStartsNoOthers(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { return g.passUnlessStopped(ctx) })
	b.Grace, b.Concurrency = testbed.Patience, 1
	running, waiting := b.enqueue("running"), b.enqueue("waiting")
	stop := b.work()
	g.await()
	b.until(`select count(*) = 1 from sluice.process`)
	go stop()
	b.until(`select count(*) = 0 from sluice.process`)
	g.open()
	stop()
	assert.Equal(t, "finished", b.history(running))
	assert.Empty(t, b.history(waiting))
	assert.Contains(t, b.pending(), waiting+"-1")
}

func TestShutdownPutsBackTheMessagesThatItDidNotClaim(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { return g.passUnlessStopped(ctx) })
	b.enqueue("suspect")
	b.exec(`update sluice.task set interruptions = ?`, suspectInterruptions)
	stop := b.work()
	g.await()
	id := b.enqueue("taken, and waiting for a slot")
	testbed.Until(t, "the worker has the message", func() bool { return len(b.pending()) == 0 })
	stop()
	assert.Contains(t, b.pending(), fmt.Sprint(id, "-", b.task(id).Dispatch))
}

func TestWorkThatIsDoneAsShutdownStrikesIsKept(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { _ = g.passUnlessStopped(ctx); return nil })
	stop := b.work()
	id := b.enqueue("")
	g.await()
	stop()
	assert.Equal(t, "finished", b.history(id))
}

func TestSettingsThatAreLeftOutHaveDefaults(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.Engine = &Engine{db: b.db, redis: b.redis}
	peer := b.peer(job.Handler(record))
	assert.Equal(t, 15*time.Second, peer.Lease)
	assert.Equal(t, models.RunSucceeded, peer.await(peer.start("", "a")).Status)
}
