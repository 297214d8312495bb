package engine

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

func TestAMessageNamesItsTask(t *testing.T) {
	t.Parallel()
	b := newBed(t, func(context.Context, worker.Task, string) error { return worker.Snooze(0) })
	b.start("", "page 1")
	id := b.idOf("page 1")
	b.deliver(id)
	require.Equal(t, 1, b.dispatch())

	messages, err := asynq.NewInspectorFromRedisClient(b.client()).ListPendingTasks("job")
	require.NoError(t, err)
	require.Len(t, messages, 2)
	for i, m := range messages {
		assert.Equal(t, fmt.Sprintf("%s-%d", id, i+1), m.ID)
		assert.Equal(t, "job", m.Type)
		assert.JSONEq(t, `{"id": "`+id+`", "resource": "test/run", "summary": "page 1"}`, string(m.Payload))
		assert.Zero(t, m.MaxRetry)
		assert.Equal(t, asynqTimeout, m.Timeout)
	}
}

func TestManyDeliveriesGiveOneClaim(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("a")
	var deliveries []<-chan struct{}
	for range 6 {
		deliveries = append(deliveries, b.deliverAside(id))
	}
	for _, done := range deliveries {
		testbed.Receive(t, done)
	}
	assert.Equal(t, 1, b.deliver(id).Attempts)
	assert.Equal(t, []string{"a"}, b.effects())
}

func TestAClaimWhoseReplyWasLostIsFoundAgain(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id, r := b.enqueue("a"), b.silent()
	for range 2 {
		task, err := r.claimAs(t.Context(), id, "token", false)
		require.NoError(t, err)
		assert.Equal(t, 1, task.Attempts)
	}
	_, err := r.claimAs(t.Context(), id, "another", false)
	require.ErrorIs(t, err, sql.ErrNoRows)
}

func TestAWorkerTakesOnlyTypesThatItHandles(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	const builtin worker.Type[string] = "BUILTIN"
	other := b.peer()
	require.Error(t, other.Work(expired(t)), "with no queue named, asynq would read the default one")
	require.NoError(t, other.HandleBuiltin(builtin.Handler(record)))
	require.Error(t, other.Handle(builtin.Handler(record)))
	other.work()

	id := b.enqueue("user's")
	own, err := other.Enqueue(t.Context(), builtin.Request("built-in"))
	require.NoError(t, err)
	assert.Equal(t, DefaultQueue, b.ended(own.ID).Queue)
	assert.Equal(t, []string{id + "-1"}, b.pending())
	assert.Zero(t, other.deliver(id).Attempts, "not even from a stray message")
}

func expired(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func TestAHigherPriorityGetsMoreAndStarvesNobody(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	assert.Equal(t, map[string]int{"job@lowest": 1, "job@low": 2, "job": 4, "job@high": 8, "job@highest": 16}, b.weights())
	for _, priority := range []int{MinPriority, MaxPriority} {
		for range 40 {
			b.enqueue("", worker.WithPriority(priority))
		}
	}
	b.Concurrency = 1
	b.work()
	b.until(`select count(*) = 80 from effect`)
	// 38 are expected. Fewer than 25 would happen once in 10^9 times.
	assert.GreaterOrEqual(t, b.count(`(select * from sluice.task order by update_datetime limit 40) first where priority = 2`), 25)
}

func TestTasksBeyondTheOutboxAreLeftToTheWorkers(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.sendTimeout = testbed.Patience // a slow machine would leave some to the reconciler
	b.start("", make([]string, maxOutbox+5)...)
	assert.Equal(t, maxOutbox, b.count(`sluice.task where dispatch_datetime is not null`))
	assert.Len(t, b.pending(), maxOutbox)
	assert.Equal(t, 5, b.dispatch())
	assert.Len(t, b.pending(), maxOutbox+5)
}

func TestAPausedQueueStartsNothing(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"job", AllQueues} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, record)
			b.exec(`insert into sluice.queue_pause values (?)`, queue)
			run := b.start("", "a")
			assert.Zero(t, b.deliver(b.idOf("a")).Attempts)
			obstacles, err := b.Obstacles(t.Context(), run)
			require.NoError(t, err)
			assert.Equal(t, []Obstacle{{Type: "job", Queue: "job", Paused: true, Unserved: true}}, obstacles)

			b.work()
			testbed.Until(t, "asynq sees the pause", func() bool {
				info, err := asynq.NewInspectorFromRedisClient(b.client()).GetQueueInfo("job")
				return err == nil && info.Paused
			})
			assert.Empty(t, b.effects())
			b.exec(`delete from sluice.queue_pause`)
			assert.Equal(t, models.RunSucceeded, b.await(run).Status)
		})
	}
}
