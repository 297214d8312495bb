package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// These hold asynq to the behaviours that the engine is built round. If one fails after an upgrade, a part of the
// engine may no longer be needed.

type bareAsynq struct {
	*asynq.Inspector
	t      *testing.T
	redis  *redis.Client
	client *asynq.Client
}

func newBareAsynq(t *testing.T) bareAsynq {
	t.Parallel()
	client := connect.FullClient(testbed.Redis(t))
	return bareAsynq{asynq.NewInspectorFromRedisClient(client), t, client, asynq.NewClientFromRedisClient(client)}
}

func (a bareAsynq) enqueue(options ...asynq.Option) (*asynq.TaskInfo, error) {
	return a.client.Enqueue(asynq.NewTask("job", nil), append([]asynq.Option{asynq.TaskID("id")}, options...)...)
}

// serve enqueues one task and handles it with fn. Every retry is due at once.
func (a bareAsynq) serve(fn func(context.Context) error, options ...asynq.Option) {
	_, err := a.enqueue(options...)
	require.NoError(a.t, err)
	server := asynq.NewServerFromRedisClient(a.redis, asynq.Config{
		Concurrency: 2, Logger: asynqLogger{testbed.Logger(a.t)},
		TaskCheckInterval: pollInterval, DelayedTaskCheckInterval: pollInterval, ShutdownTimeout: time.Millisecond,
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return 0 },
		IsFailure:      func(err error) bool { return !errors.As(err, new(*worker.SnoozeError)) },
	})
	require.NoError(a.t, server.Start(asynq.HandlerFunc(func(ctx context.Context, _ *asynq.Task) error { return fn(ctx) })))
	a.t.Cleanup(server.Shutdown)
}

func (a bareAsynq) until(state asynq.TaskState) {
	testbed.Until(a.t, "the task is "+state.String(), func() bool {
		info, err := a.GetTaskInfo("default", "id")
		return err == nil && info.State == state
	})
}

func TestAsynqRunsATimedOutHandlerBesideItsRetry(t *testing.T) {
	a, g := newBareAsynq(t), newGate(t)
	a.serve(func(context.Context) error { g.pass(); return nil }, asynq.Timeout(2*time.Second))
	g.await()
	g.await()
	info, err := a.GetTaskInfo("default", "id")
	require.NoError(t, err)
	assert.Equal(t, context.DeadlineExceeded.Error(), info.LastErr)
}

func TestAsynqRetriesACancelledTask(t *testing.T) {
	a, g := newBareAsynq(t), newGate(t)
	a.serve(g.passUnlessStopped)
	g.await()
	testbed.Until(t, "it runs again", func() bool { return a.CancelProcessing("id") == nil && len(g.reached) > 0 })
	info, err := a.GetTaskInfo("default", "id")
	require.NoError(t, err)
	assert.Equal(t, context.Canceled.Error(), info.LastErr)
}

func TestAsynqArchivesANonFailureOnTheLastAttemptAndKeepsItsID(t *testing.T) {
	a := newBareAsynq(t)
	a.serve(func(context.Context) error { return worker.Snooze(0) }, asynq.MaxRetry(0))
	a.until(asynq.TaskStateArchived)
	_, err := a.enqueue()
	require.ErrorIs(t, err, asynq.ErrTaskIDConflict)
}

func TestAsynqKeepsTheIDOfARetainedTask(t *testing.T) {
	a := newBareAsynq(t)
	a.serve(func(context.Context) error { return nil }, asynq.Retention(time.Hour))
	a.until(asynq.TaskStateCompleted)
	_, err := a.enqueue()
	require.ErrorIs(t, err, asynq.ErrTaskIDConflict)
}

func TestAsynqReadsNoTimeoutAsHalfAnHour(t *testing.T) {
	a := newBareAsynq(t)
	info, err := a.enqueue(asynq.Timeout(0))
	require.NoError(t, err)
	assert.Equal(t, 30*time.Minute, info.Timeout)
}

func TestAsynqDropsATimeoutUnderASecond(t *testing.T) {
	a := newBareAsynq(t)
	left := make(chan time.Duration, 1)
	a.serve(func(ctx context.Context) error {
		deadline, _ := ctx.Deadline()
		left <- time.Until(deadline)
		return nil
	}, asynq.Timeout(500*time.Millisecond))
	assert.Greater(t, testbed.Receive(t, left), 25*time.Minute)
}

func TestAsynqDoesNotRegisterAQueueAgainAfterAFlush(t *testing.T) {
	a := newBareAsynq(t)
	for range 2 {
		require.NoError(t, a.redis.Do(t.Context(), "flushall").Err())
		_, err := a.enqueue()
		require.NoError(t, err)
	}
	_, err := a.GetTaskInfo("default", "id")
	require.ErrorIs(t, err, asynq.ErrQueueNotFound)
}

func TestAsynqRefusesToPauseTwice(t *testing.T) {
	a := newBareAsynq(t)
	require.NoError(t, a.PauseQueue("default"))
	require.Error(t, a.PauseQueue("default"))
	assert.EqualValues(t, 1, a.redis.Exists(t.Context(), redisKey("default", "paused")).Val())
}

func TestAsynqFiresATickOnceForEachScheduler(t *testing.T) {
	a := newBareAsynq(t)
	var ticks [3]atomic.Int32
	var stops []func()
	for i := range ticks {
		scheduler := asynq.NewSchedulerFromRedisClient(a.redis, &asynq.SchedulerOpts{
			Logger: asynqLogger{testbed.Logger(t)}, PostEnqueueFunc: func(*asynq.TaskInfo, error) { ticks[i].Add(1) },
		})
		_, err := scheduler.Register("@every 1s", asynq.NewTask("tick", nil))
		require.NoError(t, errors.Join(err, scheduler.Start()))
		stops = append(stops, scheduler.Shutdown)
	}
	for i, stop := range stops {
		testbed.Until(t, "it has fired", func() bool { return ticks[i].Load() > 0 })
		stop()
	}
	info, err := a.GetQueueInfo("default")
	require.NoError(t, err)
	assert.EqualValues(t, ticks[0].Load()+ticks[1].Load()+ticks[2].Load(), info.Pending)
}
