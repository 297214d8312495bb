package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func (b *bed) cancelRun(id string) int {
	return inTx(b, func(ctx context.Context, tx *Tx) (int, error) { return tx.CancelRun(ctx, id) })
}

func (b *bed) cancelTask(id string) int {
	task := b.task(id)
	return inTx(b, func(ctx context.Context, tx *Tx) (int, error) { return tx.CancelTask(ctx, &task) })
}

func TestCancelReachesAHandlerInAnotherEngine(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	b := newBed(t, func(ctx context.Context, _ worker.Task, _ string) error {
		err := g.passUnlessStopped(ctx)
		assert.ErrorIs(t, context.Cause(ctx), errCancelled)
		return err
	})
	b.Concurrency = 1
	b.work()
	run := b.start("", "running", "waiting")
	g.await()
	client := b.peer()
	assert.Equal(t, 2, client.cancelRun(run))
	ended := client.await(run)
	assert.Equal(t, models.RunCancelled, ended.Status)
	assert.Equal(t, models.Tally{Total: 2, Cancelled: 2}, ended.Tasks)
	assert.Equal(t, "cancelled", b.history(b.idOf("running")))
	assert.Empty(t, b.history(b.idOf("waiting")))
	assert.Zero(t, client.cancelRun(run))
}

func TestCancelOutlivesTheWorker(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("")
	b.claimAndDie(id)
	b.cancelTask(id)
	b.expireAll()
	assert.Equal(t, models.Cancel, b.deliver(id).Status)
}

func TestCancelReachesDescendantsAndNoOthers(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		if arg == "a12" {
			return errors.New("it waits for a retry")
		}
		return task.Finish(ctx, write(arg, arg+"1", arg+"2"))
	})
	run := b.start("", "a", "b")
	for _, arg := range []string{"a", "a1", "a12"} {
		b.deliver(b.idOf(arg))
	}
	assert.Equal(t, 3, b.cancelTask(b.idOf("a")))
	assert.Equal(t, []string{"a11", "a12", "a2"},
		testbed.Value[[]string](t, b.db, `select args #>> '{}' from sluice.task where status = 'CANCEL' order by 1`))
	assert.Equal(t, models.Tally{Total: 6, OK: 2, Cancelled: 3}, b.run(run).Tasks)
}

func TestACancelledTaskCommitsNothing(t *testing.T) {
	t.Parallel()
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGate(t)
			b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
				return commit(ctx, task, func(ctx context.Context, tx worker.Tx) error { g.pass(); return write("a", "child")(ctx, tx) })
			})
			run := b.start("", "a")
			done := b.deliverAside(b.idOf("a"))
			g.await()
			b.cancelRun(run)
			g.open()
			testbed.Receive(t, done)
			assert.Empty(t, b.effects())
			assert.Equal(t, models.Tally{Total: 1, Cancelled: 1}, b.run(run).Tasks)
		})
	}
}

func TestCancelFindsASpawnThatCommitsWhileItWaits(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		return task.Finish(ctx, write("a", "child"))
	})
	b.exec(`create function hold() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock(1); return null; end';
		create constraint trigger hold after insert on effect initially deferred for each row execute function hold()`)
	id, cancelled := b.enqueue("parent"), make(chan int, 1)
	inTx(b, func(_ context.Context, tx *Tx) (int, error) {
		testbed.Exec(t, tx, `select pg_advisory_xact_lock(1)`)
		b.deliverAside(id)
		b.untilBlocked(1)
		go func() { cancelled <- b.cancelTask(id) }()
		b.untilBlocked(2)
		return 0, nil
	})
	assert.Equal(t, 1, testbed.Receive(t, cancelled))
	assert.Equal(t, models.Cancel, b.task(b.idOf("child")).Status)
}

func TestCancelEndsARunThatKeepsSpawning(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		return task.Finish(ctx, write("", "", ""))
	})
	b.work()
	id := b.start("", "")
	b.until(`select count(*) > 20 from effect`)
	b.cancelRun(id)
	run := b.await(id)
	assert.Equal(t, models.RunCancelled, run.Status)
	done := len(b.effects())
	assert.Equal(t, models.Tally{Total: 2*done + 1, OK: done, Cancelled: done + 1}, run.Tasks)
	assert.Equal(t, done+1, b.count(`sluice.task where status = 'CANCEL'`))
}
