package engine

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// reconciler returns the pass of a reconciler that gives messages no grace.
func (b *bed) reconciler() func() int {
	r := &reconciler{Engine: b.Engine}
	return func() int {
		sent, err := r.runOnce(b.t.Context())
		assert.NoError(b.t, err)
		return sent
	}
}

func TestTheReconcilerAddsNoCopiesBehindABacklog(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.start("", make([]string, 2*dispatchBatchSize)...)
	b.exec(`update sluice.task set dispatch_datetime = dispatch_datetime - interval '1 day'`)
	reconcile := b.reconciler()
	assert.Zero(t, reconcile()+reconcile()+reconcile())

	require.NoError(t, b.redis.Do(t.Context(), "flushall").Err())
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() { b.reconciler()() })
	}
	racers.Wait()
	reconcile()
	assert.Zero(t, reconcile())
	assert.Equal(t, 2*dispatchBatchSize, b.count(`sluice.task where dispatch >= 2`))
	queues, err := asynq.NewInspectorFromRedisClient(b.client()).Queues()
	require.NoError(t, err)
	assert.Equal(t, []string{"job"}, queues, "a flushed queue is registered again")
}

func TestTwoReconcilersSendOneMessage(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id, r := b.enqueue(""), &reconciler{Engine: b.Engine}
	for _, want := range []int{1, 0} {
		sent, err := r.redispatch(t.Context(), []message{{Payload: payload{ID: id}, Dispatch: 1}})
		require.NoError(t, err)
		assert.Equal(t, want, sent)
	}
}

func TestAMessageOnItsWayIsNotLost(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.enqueue("")
	require.NoError(t, b.redis.Do(t.Context(), "flushall").Err())
	sent, err := (&reconciler{Engine: b.Engine, grace: time.Hour}).runOnce(t.Context())
	require.NoError(t, err)
	assert.Zero(t, sent)
}

func TestTheReconcilerFindsEveryKindOfLoss(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	const queue = "asynq:{job}:"
	for loss, commands := range map[string][]string{
		"flushed":                   {"FLUSHALL"},
		"taken by a dead worker":    {"RPOPLPUSH @pending @active", "HSET @t:ID state active"},
		"archived":                  {"RPOP @pending", "HSET @t:ID state archived"},
		"its list was evicted":      {"DEL @pending"},
		"it was evicted":            {"DEL @t:ID"},
		"it was evicted, and taken": {"DEL @t:ID", "RPOPLPUSH @pending @active", "HSET @t:ID state active"},
	} {
		id := b.enqueue(loss)
		for _, command := range commands {
			var args []any
			for word := range strings.FieldsSeq(strings.NewReplacer("@", queue, "ID", id+"-1").Replace(command)) {
				args = append(args, word)
			}
			require.NoError(t, b.redis.Do(t.Context(), args...).Err())
		}
		reconcile := b.reconciler()
		assert.Equal(t, 1, reconcile()+reconcile()+reconcile(), loss)
		assert.Contains(t, b.pending(), id+"-2", loss)
		b.deliver(id)
		require.NoError(t, b.redis.Do(t.Context(), "flushall").Err())
	}
}
