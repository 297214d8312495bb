package engine

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// calling is a handler that waits on the receiver in its argument. Those named "slow..." answer once the gate is open.
func calling(g *gate) handle {
	return func(ctx context.Context, task worker.Task, arg string) error {
		if arg == "compute" {
			return record(ctx, task, arg)
		}
		err := WaitOn(ctx, arg, func() error {
			if strings.HasPrefix(arg, "slow") {
				return g.passUnlessStopped(ctx)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return record(ctx, task, arg)
	}
}

func (b *bed) untilParked(tasks int) {
	b.t.Helper()
	b.until(`select count(*) = ? from sluice.task where status = 'READY' and parked_for is not null and due_datetime is null`, tasks)
}

func TestASlowReceiverHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	const calls = 20
	g := newGate(t)
	b := newBed(t, calling(g))
	run := b.start("", slices.Repeat([]string{"slow"}, calls)...)
	b.work()
	b.untilParked(calls - b.Concurrency)

	assert.Equal(t, models.Finished, b.ended(b.enqueue("compute")).Status)
	assert.Equal(t, models.Finished, b.ended(b.enqueue("quick")).Status)
	assert.Len(t, g.reached, b.Concurrency, "the receiver's load is bounded")
	assert.Equal(t, calls+2, b.count(`sluice.task_attempt`), "a parked task is left alone")
	assert.Zero(t, b.count(`pg_stat_activity where datname = current_database() and starts_with(application_name, '`+sessionPrefix+`')`))

	g.open()
	assert.Equal(t, models.Tally{Total: calls, OK: calls}, b.await(run).Tasks)
	assert.Zero(t, b.count(`sluice.task where retry_count > 0 or parked_for is not null`))
}

func TestAWaitingCommandWorksBesideASlowReceiverAndWakesItsParkedTasks(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, calling(g))
	b.Concurrency = 1
	run, ended := b.start("", "slow", "slow", "slow", "compute"), make(chan *models.Run, 1)
	go func() {
		done, _ := b.awaitWith(t.Context(), run, func(*models.Run) {}) // its tally is checked below
		ended <- done
	}()
	b.untilParked(2)
	b.ended(b.idOf("compute"))
	g.open()
	assert.Equal(t, models.Tally{Total: 4, OK: 4}, testbed.Receive(t, ended).Tasks)
}

func TestRunsTakeTurnsAtAReceiverAndAnyWorkerWakesThem(t *testing.T) {
	t.Parallel()
	b := newBed(t, calling(nil))
	b.Concurrency = 1
	full := b.silent()
	require.True(t, full.waitSlots.acquire(t.Context(), "api"))
	large, small, cancelled := b.start("", slices.Repeat([]string{"api"}, 6)...), b.start("", "API"), b.start("", "api")
	for _, id := range testbed.Value[[]string](t, b.db, `select id from sluice.task order by create_datetime`) {
		full.take(t.Context(), id)
	}
	b.untilParked(8)
	assert.Equal(t, 1, b.cancelRun(cancelled))
	require.NoError(t, full.wakeParked(t.Context(), nil))
	b.untilParked(7)

	var order []string
	for other := b.silent(); len(order) < 7; {
		require.NoError(t, other.wakeParked(t.Context(), nil))
		require.NoError(t, other.wakeParked(t.Context(), nil))
		woken := testbed.Value[[]string](t, b.db, `select id from sluice.task where status = 'READY' and due_datetime is not null`)
		require.Len(t, woken, 1, "a task that is on its way has the room")
		order = append(order, b.deliver(woken[0]).RunID)
	}
	assert.Contains(t, order[:3], small)
	assert.Equal(t, models.RunSucceeded, b.run(large).Status)
}

func TestAttemptsThatHaveWaitedOpenNoMoreConnectionsThanThereAreSlots(t *testing.T) {
	t.Parallel()
	const tasks = 20
	var (
		answered atomic.Int64
		takers   sync.WaitGroup
	)
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		return WaitOn(ctx, task.ID(), func() error { answered.Add(1); return record(ctx, task, "") })
	})
	blocker, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `lock effect`)
	r := b.silent()
	for range tasks {
		id := b.enqueue("")
		takers.Go(func() { r.take(t.Context(), id) })
	}
	testbed.Until(t, "all have called", func() bool { return answered.Load() == tasks })
	b.untilBlocked(b.Concurrency)
	assert.Equal(t, b.Concurrency+1, b.db.Stats().InUse) // and the blocker
	require.NoError(t, blocker.Rollback())
	takers.Wait()
	assert.Len(t, b.effects(), tasks)
}

func TestAnAttemptThatComputesAfterItsWaitCountsAgain(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		if arg == "child" {
			value, _ := HandedTo[string](task)
			return record(ctx, task, value)
		}
		if err := WaitOn(ctx, "api", func() error { return nil }); err != nil {
			return worker.Permanent(err)
		}
		g.pass()
		return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error { HandOver(tx, job.Request("child"), "page"); return nil })
	})
	id, r, done := b.enqueue("parent"), b.silent(), make(chan bool, 1)
	go func() { done <- r.take(t.Context(), id) }()
	g.await()
	assert.Zero(t, r.prefetch.slotlessCount())
	g.open()
	testbed.Receive(t, done)
	assert.Equal(t, []string{"page"}, b.effects())
	assert.True(t, r.waitSlots.idle())
	assert.True(t, r.slots.TryAcquire(int64(b.Concurrency)))
}

func TestASuspectRunsAloneAlsoBesideTheNetwork(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, calling(g))
	r, done := b.silent(), make(chan bool, 1)
	require.True(t, r.waitSlots.acquire(t.Context(), "other"))
	id := b.enqueue("slow")
	b.exec(`update sluice.task set interruptions = ?`, suspectInterruptions)
	go func() { done <- r.take(t.Context(), id) }()
	taken := func() bool {
		free := r.slots.TryAcquire(int64(b.Concurrency))
		if free {
			r.slots.Release(int64(b.Concurrency))
		}
		return !free
	}
	testbed.Until(t, "the suspect has begun to take slots", taken)
	b.deliver(b.enqueue("compute")) // on another worker, which takes longer than a claim would
	assert.Empty(t, b.history(id))

	r.waitSlots.release("other", 0)
	g.await()
	assert.False(t, r.slots.TryAcquire(1))
	g.open()
	testbed.Receive(t, done)
}

func TestReceiversThatAreSlowLeaveRoomForAnother(t *testing.T) {
	t.Parallel()
	const concurrency, receivers = 8, 18
	w, impatient := newWaitSlots(concurrency), expired(t)
	for i := range receivers {
		held := 0
		for w.acquire(impatient, strconv.Itoa(i)) {
			held++
		}
		assert.Positive(t, held)
		assert.LessOrEqual(t, held, concurrency)
	}
	for i := receivers; w.acquire(impatient, strconv.Itoa(i)); i++ {
		require.LessOrEqual(t, w.used, waitSlotsPerSlot*concurrency)
	}
	assert.Equal(t, waitSlotsPerSlot*concurrency, w.used)
}
