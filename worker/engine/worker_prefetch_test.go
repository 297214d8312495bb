package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// hurry has a runner seem to be on very short tasks, for as long as a test lasts.
func hurry(r *runner) *runner {
	r.prefetch.since, r.prefetch.current = time.Now().Add(time.Hour), maxPrefetch
	return r
}

func TestShortTasksShareTransactionsAndEachRunsOnce(t *testing.T) {
	t.Parallel()
	const tasks = 3000
	var seen sync.Map
	b := newBed(t, func(_ context.Context, task worker.Task, _ string) error {
		_, again := seen.LoadOrStore(task.ID(), true)
		assert.False(t, again)
		return nil
	})
	ends := 0
	b.runEnded = append(b.runEnded, func(context.Context, *Tx, *models.Run) error { ends++; return nil })
	id := b.start("", make([]string, tasks)...)
	stop := b.work()
	b.until(`select status = 'succeeded' from sluice.run`)
	stop()
	assert.Equal(t, models.Tally{Total: tasks, OK: tasks}, b.run(id).Tasks)
	assert.Equal(t, 1, ends)
	assert.Equal(t, tasks, b.count(`sluice.task_attempt where result = 'finished' and end_datetime is not null`))
	assert.Less(t, b.count(`(select distinct xmin::text from sluice.task) transactions`), tasks)
}

func TestABatchEndsOnlyTheAttemptsThatStillHaveTheirTasks(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	run, r := b.start("", "fine", "overtaken", "cancelled", "locked", "other"), b.silent()
	b.start("", "last")
	var attempts []*attempt
	for _, arg := range []string{"fine", "overtaken", "cancelled", "locked", "last"} {
		task, err := r.claimAs(t.Context(), b.idOf(arg), arg, false)
		require.NoError(t, err)
		attempts = append(attempts, &attempt{task: task, logLines: &attemptLog{}, started: time.Now()})
	}
	b.exec(`update sluice.task set token = 'newer' where token = 'overtaken'; update sluice.task set cancel_requested = true where token = 'cancelled'`)
	blocker, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `select from sluice.task where token = 'locked' for update`)
	require.NoError(t, r.finishAll(t.Context(), attempts))
	require.NoError(t, blocker.Rollback())
	for _, a := range attempts {
		assert.Equal(t, a.task.Token == "fine", a.finished.Load(), a.task.Token)
	}
	assert.Equal(t, 1, b.count(`sluice.task where status = 'FINISHED'`))
	assert.Equal(t, models.Tally{Total: 5, OK: 1}, b.run(run).Tasks)
}

func TestATaskThatWasPrefetchedAndFindsNoSlotIsHandedBack(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(context.Context, worker.Task, string) error { g.pass(); return nil })
	b.Concurrency = 1
	r, done := hurry(b.silent()), make(chan bool)
	long := b.enqueue("long")
	go func() { done <- r.take(t.Context(), long) }()
	g.await()
	waiting := b.enqueue("waiting")
	assert.False(t, r.take(t.Context(), waiting), "it does not count towards the pace")
	assert.Equal(t, "released", b.history(waiting))
	assert.Equal(t, models.Ready, b.task(waiting).Status)
	g.open()
	testbed.Receive(t, done)
}

func TestAWorkerOnLongTasksPrefetchesNothing(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error { return g.passUnlessStopped(ctx) })
	b.start("", make([]string, 20)...)
	b.work()
	for range b.Concurrency {
		g.await()
	}
	b.until(`select lease_datetime > start_datetime from sluice.process`)
	assert.Len(t, b.pending(), 20-b.Concurrency)
}

func TestAHandedOverTaskStartsAtOnceAndAnyOtherAttemptGetsNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		value, found := HandedTo[string](task)
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			if arg == "child" {
				return write(fmt.Sprint(value, found))(ctx, tx)
			}
			HandOver(tx, job.Request("child"), "page ")
			if arg == "pause" {
				_, err := tx.ExecContext(ctx, `insert into sluice.queue_pause values ('*')`)
				return err
			}
			return nil
		})
	})
	b.deliver(b.enqueue("parent"))
	assert.Equal(t, []string{"page true"}, b.effects())

	b.deliver(b.enqueue("pause"))
	b.exec(`delete from sluice.queue_pause`)
	child := b.idOf("child")
	b.hasten(child)
	b.deliver(child)
	assert.ElementsMatch(t, []string{"page true", "false"}, b.effects())
}

func TestASuspectKeepsItsSlotsUntilItsEndHasCommitted(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(context.Context, worker.Task, string) error { g.pass(); return nil })
	id, r, done := b.enqueue(""), b.silent(), make(chan bool, 1)
	b.exec(`update sluice.task set interruptions = ?`, suspectInterruptions)
	go func() { done <- r.take(t.Context(), id) }()
	g.await()
	blocker, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `select from sluice.task for update`)
	g.open()
	b.untilBlocked(1)
	assert.False(t, r.slots.TryAcquire(1))
	require.NoError(t, blocker.Rollback())
	testbed.Receive(t, done)
	assert.Equal(t, "finished", b.history(id))
}

func TestEndsThatABatchLeavesOpenNoMoreConnectionsThanThereAreSlots(t *testing.T) {
	t.Parallel()
	const tasks = 40
	var (
		handled atomic.Int64
		takers  sync.WaitGroup
	)
	b := newBed(t, func(context.Context, worker.Task, string) error { handled.Add(1); return nil })
	run, r := b.start("", make([]string, tasks)...), hurry(b.silent())
	blocker, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `select from sluice.run for no key update`)
	for _, id := range testbed.Value[[]string](t, b.db, `select id from sluice.task`) {
		before := handled.Load()
		takers.Go(func() { r.take(t.Context(), id) })
		testbed.Until(t, "its handler has run", func() bool { return handled.Load() > before })
	}
	b.untilBlocked(b.Concurrency)
	assert.LessOrEqual(t, b.db.Stats().InUse, b.Concurrency+2) // and the blocker, and a batch
	require.NoError(t, blocker.Rollback())
	takers.Wait()
	assert.Equal(t, models.Tally{Total: tasks, OK: tasks}, b.run(run).Tasks)
}
