package engine

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestABadRequestIsRefused(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	for problem, request := range map[string]worker.Request{
		"is not a task type":    {Type: "a/b"},
		"Sluice's queues":       {Type: "Default"},
		"priority 3":            job.Request("", worker.WithPriority(3)),
		"is negative":           job.Request("", worker.WithTimeout(-1)),
		"a retry needs":         job.Request("", worker.WithRetry(worker.Retry{Max: -1})),
		"unique key":            job.Request("", worker.WithUniqueKey("a\x00")),
		"at most 255 bytes":     {Type: "job", UniqueKey: strings.Repeat("x", 255) + "…"},
		"are not JSON":          {Type: "job", Args: math.NaN()},
		"over the limit of 16 ": {Type: "job", Args: strings.Repeat("x", maxArgsBytes)},
	} {
		_, err := b.Enqueue(t.Context(), request)
		require.ErrorContains(t, err, problem)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), problem)
	}
	assert.Zero(t, b.count(`sluice.task`))
}

func TestTheLongestDurationsDoNotWrapRound(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(context.Context, worker.Task, string) error { return errors.New("no") })
	const longest = time.Duration(math.MaxInt64)
	delayed := b.task(b.enqueue("", worker.WithDelay(longest)))
	failed := b.deliver(b.enqueue("", worker.WithTimeout(longest), worker.WithRetry(worker.Retry{Max: 1, Delay: longest})))
	assert.Equal(t, longest.Milliseconds(), failed.TimeoutMS)
	assert.Greater(t, failed.Due.Year(), time.Now().Year()+200)
	assert.Greater(t, delayed.Due.Year(), time.Now().Year()+200)
}

func TestADelayIsKeptInPostgreSQL(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("late", worker.WithDelay(time.Hour))
	task := b.deliver(id)
	assert.WithinDuration(t, task.Created.Add(time.Hour), task.Due, time.Minute)
	assert.Zero(t, task.Attempts)
	assert.Zero(t, b.dispatch())
	assert.Zero(t, b.client().DBSize(t.Context()).Val())

	b.work()
	b.hasten(id)
	assert.Equal(t, models.Finished, b.ended(id).Status)
}

func TestAUniqueKeyHoldsUntilItsTaskEnds(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	var racers sync.WaitGroup
	got := make([]Enqueued, 8)
	for i := range got {
		racers.Go(func() {
			var err error
			got[i], err = b.Enqueue(t.Context(), job.Request("a", worker.WithUniqueKey("k")))
			assert.NoError(t, err)
		})
	}
	racers.Wait()
	id := b.idOf("a")
	assert.ElementsMatch(t, append(slices.Repeat([]Enqueued{{id, true}}, 7), Enqueued{id, false}), got)
	assert.Len(t, b.pending(), 1)

	other, err := b.Enqueue(t.Context(), worker.Request{Type: "other", UniqueKey: "k"})
	require.NoError(t, err)
	assert.False(t, other.Duplicate, "a key belongs to its type")
	b.deliver(id)
	assert.NotEqual(t, id, b.enqueue("a", worker.WithUniqueKey("k")))
}

func TestATaskCanHandItsUniqueKeyToItsSuccessor(t *testing.T) {
	t.Parallel()
	key := worker.WithUniqueKey("k")
	b := newBed(t, func(ctx context.Context, task worker.Task, _ string) error {
		spawn := func(arg string) func(context.Context, worker.Tx) error {
			return func(_ context.Context, tx worker.Tx) error { tx.Spawn(job.Request(arg, key)); return nil }
		}
		return errors.Join(task.Checkpoint(ctx, 1, spawn("dropped")), task.Finish(ctx, spawn("next")))
	})
	first := b.deliver(b.enqueue("first", key))
	assert.Equal(t, "k", first.UniqueKey)
	require.Equal(t, 2, b.count(`sluice.task`))
	assert.Equal(t, b.idOf("next"), b.enqueue("another", key))
}

func TestSpawnsWithSharedKeysDoNotDeadlock(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(ctx context.Context, task worker.Task, arg string) error {
		return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
			for _, key := range strings.Split(arg, "") {
				tx.Spawn(job.Request("child", worker.WithUniqueKey(key)))
			}
			return nil
		})
	})
	up, down := b.enqueue("abc"), b.enqueue("cba")
	// Holding the middle key has both wait with whatever they took before it.
	held := b.enqueueUncommitted(job.Request("", worker.WithUniqueKey("b")))
	b.deliverAside(up)
	b.deliverAside(down)
	b.untilBlocked(2)
	require.NoError(t, held.Rollback())
	b.until(`select count(*) = 2 from sluice.task_attempt where result is not null`)
	assert.Equal(t, 2, b.count(`sluice.task where status = 'FINISHED'`))
	assert.Equal(t, 3, b.count(`sluice.task where parent_id is not null`))
}

func TestEnqueueInFollowsItsTransaction(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.work()
	require.NoError(t, b.enqueueUncommitted(job.Request("rolled back")).Rollback())
	require.NoError(t, b.redisServer.Crash(t.Context()))
	require.NoError(t, b.enqueueUncommitted(job.Request("committed")).Commit())
	b.until(`select dispatch > 0 from sluice.task`)
	assert.Empty(t, b.effects())

	require.NoError(t, b.redisServer.Start(t.Context()))
	b.ended(b.idOf("committed"))
	assert.Equal(t, []string{"committed"}, b.effects())
	assert.Equal(t, 1, b.count(`sluice.task`))
}

func (b *bed) enqueueUncommitted(request worker.Request) *sql.Tx {
	tx, err := b.db.DB.BeginTx(b.t.Context(), nil)
	require.NoError(b.t, err)
	_, err = b.EnqueueIn(b.t.Context(), func(ctx context.Context, query string, args ...any) Row {
		return tx.QueryRowContext(ctx, query, args...)
	}, request)
	require.NoError(b.t, err)
	return tx
}
