package limit

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/platform/ownserver"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

func newLimiter(t *testing.T) (*Limiter, *ownserver.Redis) {
	server := testbed.RedisServer(t)
	return &Limiter{DB: testbed.DB(t), Redis: testbed.OpenRedis(t, server.URL())}, server
}

// call makes a whole call through a gate, and returns when the receiver saw it.
func call(t *testing.T, g *Gate) time.Time {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	slot, err := g.Wait(ctx, 24*time.Hour)
	require.NoError(t, err)
	defer g.Close(ctx)
	defer slot.Release(ctx)
	return time.Now()
}

// snooze returns how long a gate that must be shut puts its caller off.
func snooze(t *testing.T, g *Gate) time.Duration {
	t.Helper()
	_, err := g.Acquire(t.Context(), time.Minute)
	var snoozed *worker.SnoozeError
	require.ErrorAs(t, err, &snoozed)
	return snoozed.Delay
}

func TestNoSpanHoldsMoreThanItsCalls(t *testing.T) {
	t.Parallel()
	const calls, per, workers, callers, each = 5, 100 * time.Millisecond, 3, 3, 4
	first, server := newLimiter(t)
	var (
		mu    sync.Mutex
		seen  []time.Time
		group errgroup.Group
	)
	for range workers {
		g := (&Limiter{DB: first.DB, Redis: testbed.OpenRedis(t, server.URL())}).gate("api", calls, per)
		for range callers {
			group.Go(func() error {
				for range each {
					slot, err := g.Wait(t.Context(), time.Minute)
					if err != nil {
						return err
					}
					mu.Lock()
					seen = append(seen, time.Now())
					mu.Unlock()
					slot.Release(t.Context())
				}
				return nil
			})
		}
	}
	require.NoError(t, group.Wait())
	require.Len(t, seen, workers*callers*each)
	require.True(t, slices.IsSortedFunc(seen, time.Time.Compare))
	for i := calls; i < len(seen); i++ {
		assert.GreaterOrEqual(t, seen[i].Sub(seen[i-calls]), per, "call %d", i)
	}
}

func TestNewLimitAdmitsItsCallsAtOnceAndThenSnoozes(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	for _, name := range []string{"api", "another"} {
		for range 3 {
			call(t, l.gate(name, 3, time.Hour))
		}
		assert.InDelta(t, 60, snooze(t, l.gate(name, 3, time.Hour)).Minutes(), 5)
	}
}

func TestCallOfADeadWorkerCountsUntilItsDeadlineAndASpan(t *testing.T) {
	t.Parallel()
	const per = 100 * time.Millisecond
	l, _ := newLimiter(t)
	slot, err := l.gate("api", 1, per).Wait(t.Context(), 200*time.Millisecond)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, call(t, l.gate("api", 1, per)).Sub(slot.Deadline), per)
}

func TestCallThatIsCutShortCountsUntilItsDeadlineAndASpan(t *testing.T) {
	t.Parallel()
	const per = 100 * time.Millisecond
	l, _ := newLimiter(t)
	cutShort := func(name string, timeout time.Duration) (deadline time.Time) {
		g := l.gate(name, 1, per)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.ErrorIs(t, g.Call(ctx, timeout, func(ctx context.Context) error {
			deadline, _ = ctx.Deadline()
			cancel()
			return ctx.Err()
		}), context.Canceled)
		g.Close(ctx)
		return deadline
	}
	deadline := cutShort("short", time.Second)
	assert.GreaterOrEqual(t, call(t, l.gate("short", 1, per)).Sub(deadline), per)

	cutShort("long", time.Hour)
	require.NoError(t, l.Redis.Do(t.Context(), "flushall").Err())
	assert.InDelta(t, 60, snooze(t, l.gate("long", 1, per)).Minutes(), 5, "through a flush too")
}

func TestLostLogClosesTheLimitUntilItHasRunOut(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(context.Context, *Limiter, *ownserver.Redis) error{
		"flushed": func(ctx context.Context, l *Limiter, _ *ownserver.Redis) error {
			return l.Redis.Do(ctx, "flushall").Err()
		},
		"restarted": func(ctx context.Context, _ *Limiter, server *ownserver.Redis) error {
			if err := server.Crash(ctx); err != nil {
				return err
			}
			return server.Start(ctx)
		},
		"failed over, with the logs and without their slots": func(ctx context.Context, l *Limiter, _ *ownserver.Redis) error {
			return l.Redis.Eval(ctx, `
				for _, key in ipairs(redis.call('KEYS', '*:log')) do
					redis.call('ZREMRANGEBYSCORE', key, 0, '+inf')
					redis.call('ZADD', key, 0, 'whole:former')
				end
				return 0`, nil).Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const per = 400 * time.Millisecond
			l, server := newLimiter(t)
			call(t, l.gate("ended", 100, time.Hour))
			_, err := l.gate("under way", 100, time.Hour).Wait(t.Context(), time.Hour)
			require.NoError(t, err)
			before := call(t, l.gate("short", 100, per))

			require.NoError(t, lose(t.Context(), l, server))

			assert.GreaterOrEqual(t, call(t, l.gate("short", 100, per)).Sub(before), per)
			assert.InDelta(t, 60, snooze(t, l.gate("ended", 100, time.Hour)).Minutes(), 5)
			assert.InDelta(t, 120, snooze(t, l.gate("under way", 100, time.Hour)).Minutes(), 5)
			call(t, l.gate("never used", 1, time.Hour))
		})
	}
}

func TestCallersSnoozeWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	l, server := newLimiter(t)
	require.NoError(t, server.Crash(t.Context()))
	assert.LessOrEqual(t, outageWait-snoozeLead, snooze(t, l.gate("api", 1, time.Hour)))
}

func TestRefusalByRedisIsAnErrorAndNotAWait(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"evalsha", "info"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			l, _ := newLimiter(t)
			require.NoError(t, l.Redis.Do(t.Context(), "acl", "setuser", "default", "-"+command).Err())
			_, err := l.gate("api", 1, time.Hour).Acquire(t.Context(), time.Minute)
			require.ErrorContains(t, err, "limit api: ")
		})
	}
}

func TestARefusalIsToldFromAnOutageInEachVersionsWords(t *testing.T) {
	t.Parallel()
	const inScript = "ERR Error running script (call to f_4df0): @user_script:1: " // as Redis 6.2 has it
	client := testbed.Redis(t)
	for answer, want := range map[string]bool{
		"NOPERM User default has no permissions to run the 'evalsha' command":                  true,
		"ERR ACL failure in script: User default has no permissions to run the 'info' command": true,
		"ERR Unknown Redis command called from script":                                         true,
		"ERR This Redis command is not allowed from script":                                    true,

		inScript + "The user executing the script can't run this command or subcommand": true,
		inScript + "Unknown Redis command called from Lua script":                       true,
		inScript + "WRONGTYPE Operation against a key holding the wrong kind of value":  true,
		inScript + "-OOM command not allowed when used memory > 'maxmemory'.":           false,

		"OOM command not allowed when used memory > 'maxmemory'.": false,
		"READONLY You can't write against a read only replica.":   false,
		"LOADING Redis is loading the dataset in memory":          false,
	} {
		err := client.Eval(t.Context(), `return redis.error_reply(ARGV[1])`, nil, answer).Err()
		require.ErrorContains(t, err, answer)
		assert.Equal(t, want, isPermanent(err), answer)
	}
}

func TestAServerWithoutINFOIsAnErrorAndNotAWait(t *testing.T) {
	t.Parallel()
	server := testbed.RedisServer(t, "--rename-command", "INFO", "HIDDEN")
	l := &Limiter{DB: testbed.DB(t), Redis: testbed.OpenRedis(t, server.URL())}
	_, err := l.gate("api", 1, time.Hour).Acquire(t.Context(), time.Minute)
	require.ErrorContains(t, err, "limit api: ")
}

func TestWaitEndsWithItsContext(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	call(t, l.gate("api", 1, time.Hour))
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	_, err := l.gate("api", 1, time.Hour).Wait(ctx, time.Minute)
	require.ErrorIs(t, err, context.Canceled)
}

func TestReturnedSlotIsFreeAtOnce(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	slot, err := l.gate("api", 1, time.Hour).Acquire(t.Context(), time.Minute)
	require.NoError(t, err)
	slot.Return(t.Context())
	call(t, l.gate("api", 1, time.Hour))
}

func TestOnlyAReceiversSnoozePausesTheLimit(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	outer, inner := l.gate("outer", 9, time.Second), l.gate("inner", 1, time.Hour)
	call(t, inner)
	err := outer.Call(t.Context(), time.Minute, func(ctx context.Context) error { return inner.Call(ctx, time.Minute, nil) })
	require.ErrorAs(t, err, new(*worker.SnoozeError))

	require.Error(t, outer.Call(t.Context(), time.Minute, func(context.Context) error { return worker.Snooze(10 * time.Minute) }))
	outer.Close(t.Context())
	assert.InDelta(t, 10, snooze(t, l.gate("outer", 9, time.Second)).Minutes(), 2)
	require.NoError(t, l.Redis.Do(t.Context(), "flushall").Err())
	assert.InDelta(t, 10, snooze(t, l.gate("outer", 9, time.Second)).Minutes(), 2, "the pause outlasts a flush")
}

func TestSmoothLimitSpendsNoTurnWhileItIsShut(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	g := l.gate("api", 2, time.Hour)
	g.smooth = true
	call(t, l.gate("api", 2, time.Hour))
	slot, err := l.gate("api", 2, time.Hour).Acquire(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.InDelta(t, 60, snooze(t, g).Minutes(), 5)

	slot.Return(t.Context())
	call(t, g)
	g.calls = 3
	assert.InDelta(t, 30, snooze(t, g).Minutes(), 5)
}
