package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// commits are the two ways in which a handler commits.
var commits = map[string]func(context.Context, worker.Task, func(context.Context, worker.Tx) error) error{
	"Finish": func(ctx context.Context, task worker.Task, fn func(context.Context, worker.Tx) error) error {
		return task.Finish(ctx, fn)
	},
	"Checkpoint": func(ctx context.Context, task worker.Task, fn func(context.Context, worker.Tx) error) error {
		return task.Checkpoint(ctx, task.Attempt(), fn)
	},
}

func TestOnlyTheCurrentTokenCommits(t *testing.T) {
	t.Parallel()
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second, refusal := newGate(t), newGate(t), make(chan error, 1)
			b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
				if task.Attempt() == 2 {
					second.pass()
					return commit(ctx, task, write("current", "child"))
				}
				first.pass()
				err := commit(ctx, task, write("stale", "stale child"))
				refusal <- err
				return err
			})
			run := b.start("", "parent")
			id := b.idOf("parent")
			stale := b.deliverAside(id)
			first.await()
			b.expireAll()
			current := b.deliverAside(id)
			second.await() // so the task is RUNNING again, and only the token tells the two apart

			first.open()
			require.ErrorIs(t, testbed.Receive(t, refusal), worker.ErrStale)
			testbed.Receive(t, stale)
			second.open()
			testbed.Receive(t, current)
			assert.Equal(t, []string{"current"}, b.effects())
			assert.Equal(t, "interrupted finished", b.history(id))
			assert.Equal(t, models.Tally{Total: 2, OK: 1}, b.run(run).Tasks)
			assert.Equal(t, []string{id + "-1", b.idOf("child") + "-1"}, b.pending())
		})
	}
}

func TestAFailedTransactionLeavesNothing(t *testing.T) {
	t.Parallel()
	ends := map[string]func(worker.Tx) error{
		"no luck":            func(worker.Tx) error { return errors.New("no luck") },
		"panic: in bun":      func(worker.Tx) error { panic("in bun") },
		"panic: in pgx":      func(tx worker.Tx) error { return tx.Pgx(func(*pgx.Conn) error { panic("in pgx") }) },
		"is not a task type": func(tx worker.Tx) error { tx.Spawn(worker.Request{}); return nil },
	}
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		return task.Finish(ctx, func(ctx context.Context, tx worker.Tx) error {
			return errors.Join(write(arg, "child")(ctx, tx), ends[arg](tx))
		})
	})
	for reason := range ends {
		assert.Contains(t, b.deliver(b.enqueue(reason, worker.WithTimeout(testbed.Patience/4))).Error, reason)
	}
	assert.Empty(t, b.effects())
	assert.Zero(t, b.count(`sluice.task where parent_id is not null`))
}

func TestATaskFinishesOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		require.NoError(t, task.Finish(ctx, write("first")))
		for _, commit := range commits {
			require.ErrorIs(t, commit(ctx, task, write("again")), worker.ErrStale)
		}
		return errors.New("too late to matter")
	})
	assert.Equal(t, models.Finished, b.deliver(b.enqueue("")).Status)
	assert.Equal(t, []string{"first"}, b.effects())
}

func TestASpawnInheritsWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
			tx.Spawn(job.Request("heir"), job.Request("own", worker.WithPriority(-1), worker.WithTimeout(time.Second), noRetry))
			tx.Spawn(job.Request("ordinary", worker.WithPriority(0)))
			return nil
		})
	})
	id := b.enqueue("", worker.WithPriority(2), worker.WithTimeout(time.Minute), worker.WithRetry(worker.Retry{Max: 7, Delay: time.Second}))
	b.deliver(id)
	settings := func(arg string) string {
		task := b.task(b.idOf(arg))
		assert.Equal(t, id, task.ParentID)
		return fmt.Sprint(task.Priority, task.TimeoutMS, task.MaxRetries, task.RetryDelayMS)
	}
	assert.Equal(t, "2 60000 7 1000", settings("heir"))
	assert.Equal(t, "-1 1000 0 0", settings("own"))
	assert.Equal(t, "0 60000 7 1000", settings("ordinary"))
}

func TestProgressIsResumedAndGivesTheRetriesBack(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		page := 0
		assert.NoError(t, task.Resume(&page))
		assert.NoError(t, task.Checkpoint(ctx, &page, func(ctx context.Context, tx worker.Tx) error {
			assert.NoError(t, task.Resume(&page), "it may be asked inside a transaction too")
			if page == 3 {
				return nil
			}
			page++
			tx.Count("pages", 1)
			return write(strconv.Itoa(page))(ctx, tx)
		}))
		return errors.New("no luck")
	})
	id := b.enqueue("", worker.WithRetry(worker.Retry{Max: 1}), worker.WithTimeout(testbed.Patience/4))
	for range 3 {
		require.Equal(t, models.Error, b.deliver(id).Status)
		b.hasten(id)
	}
	task := b.deliver(id)
	assert.Equal(t, models.FinishedButError, task.Status, "the same state again is no progress")
	assert.Equal(t, models.Counters{"pages": 3}, task.Counters)
	assert.Equal(t, []string{"1", "2", "3"}, b.effects())
}

// Such a commit may have happened. A handler that made it again, or went on without it, could repeat or lose its writes.
func TestNothingFollowsACommitThatGotNoAnswer(t *testing.T) {
	t.Parallel()
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
				require.Error(t, commit(ctx, task, write("cut")))
				assert.ErrorIs(t, commit(context.WithoutCancel(ctx), task, write("again")), worker.ErrStale)
				return nil
			})
			b.exec(`create function cut() returns trigger language plpgsql as
					'begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(60); return null; end';
				create constraint trigger cut after insert on effect initially deferred
					for each row when (new.what = 'cut') execute function cut()`)
			task := b.deliver(b.enqueue("", noRetry))
			assert.Equal(t, models.Ready, task.Status)
			assert.Equal(t, "interrupted", b.history(task.ID))
			assert.Empty(t, b.effects())
		})
	}
}

func TestSlowATransactionOnADeadConnectionEndsWithItsContext(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		done <- b.InTx(ctx, func(ctx context.Context, tx *Tx) error {
			defer cancel()
			var backend int
			if err := tx.NewRaw(`select pg_backend_pid()`).Scan(ctx, &backend); err != nil {
				return err
			}
			t.Cleanup(func() { assert.NoError(t, syscall.Kill(backend, syscall.SIGCONT)) })
			return syscall.Kill(backend, syscall.SIGSTOP)
		})
	}()
	require.ErrorAs(t, testbed.Receive(t, done), new(brokenError))
}

func TestDroppingACommitsErrorDoesNotDropItsWrites(t *testing.T) {
	t.Parallel()
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
				_ = commit(ctx, task, func(context.Context, worker.Tx) error { return errors.New("the disk is full") })
				return nil
			})
			task := b.deliver(b.enqueue("careless"))
			assert.Equal(t, models.Error, task.Status)
			assert.Equal(t, "the disk is full", task.Error)
		})
	}
}
