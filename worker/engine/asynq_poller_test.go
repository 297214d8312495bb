package engine

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// calls is how often Redis has been sent a command, whether it ran or was refused.
func (b *bed) calls(command string) (n int) {
	stats := b.redis.InfoMap(b.t.Context(), "commandstats").Item("Commandstats", "cmdstat_"+command)
	for field := range strings.SplitSeq(stats, ",") {
		if name, value, _ := strings.Cut(field, "="); name == "calls" || name == "rejected_calls" {
			count, _ := strconv.Atoi(value)
			n += count
		}
	}
	return n
}

func TestAnIdleWorkerDequeuesNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.work()
	testbed.Until(t, "it has looked a few times", func() bool { return b.calls("exists") > 20 })
	assert.Zero(t, b.calls("rpoplpush"))
	b.ended(b.enqueue(""))
	assert.NotZero(t, b.calls("rpoplpush"))
}

func TestAWakeupReachesAWorkerWhosePollsFindNothing(t *testing.T) {
	t.Parallel()
	b, got := newBed(t, record), make(chan struct{})
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{"job": 1}, TaskCheckInterval: time.Millisecond}
	p := newPoller(b.redis, config, pollInterval)
	ctx, stop := context.WithCancel(t.Context())
	p.idleUntil, p.checked, p.checkValidFor = ctx.Done(), time.Now(), time.Hour
	go p.listen(ctx)
	server := newServer(p, config, b.log)
	require.NoError(t, server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { close(got); return nil })))
	defer server.Shutdown()
	defer stop()
	testbed.Until(t, "it listens", func() bool {
		return b.client().PubSubNumSub(ctx, wakeupChannel(b.client())).Val()[wakeupChannel(b.client())] == 1
	})
	b.enqueue("")
	testbed.Until(t, "it has the message", func() bool {
		select {
		case <-got:
			return true
		default:
			return false
		}
	})
}

func TestAWorkerWorksWithoutWakeups(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	require.NoError(t, b.redis.Do(t.Context(), "ACL", "SETUSER", "default", "-publish").Err())
	b.work()
	testbed.Until(t, "it is idle", func() bool { return b.calls("exists") > 20 })
	assert.Equal(t, models.Finished, b.ended(b.enqueue("")).Status)
}

func TestAWorkerDoesNotSpinWhileRedisRefusesIt(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	id := b.enqueue("")
	require.NoError(t, b.redis.Do(t.Context(), "ACL", "SETUSER", "default", "-exists").Err())
	began := time.Now()
	b.work()
	testbed.Until(t, "it has been refused a few times", func() bool { return b.calls("exists") > 10 })
	looks := b.calls("exists") / len(b.weights())
	assert.LessOrEqual(t, looks, 1+int(time.Since(began)/outageRetryDelay))
	require.NoError(t, b.redis.Do(t.Context(), "ACL", "SETUSER", "default", "+exists").Err())
	assert.Equal(t, models.Finished, b.ended(id).Status)
}

func TestAMessageThatWaitedForRoomHasAWholeLease(t *testing.T) {
	t.Parallel()
	const wait, asynqLease = 3 * maxAdmitWait, 30 * time.Second
	b, g := newBed(t, record), newGate(t)
	b.enqueue("")
	config := asynq.Config{Concurrency: 1, Queues: map[string]int{"job": 1}, TaskCheckInterval: pollInterval}
	p := newPoller(b.redis, config, pollInterval)
	earliest := time.Now().Add(wait + asynqLease).Unix()
	p.admit = sync.OnceValue(func() int { _ = timing.Sleep(t.Context(), wait); return 1 })
	server := newServer(p, config, b.log)
	require.NoError(t, server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { g.pass(); return nil })))
	defer server.Shutdown()
	defer g.open()
	g.await()
	leases := b.client().ZRangeWithScores(t.Context(), redisKey("job", "lease"), 0, -1).Val()
	require.Len(t, leases, 1)
	assert.GreaterOrEqual(t, int64(leases[0].Score), earliest)
}
