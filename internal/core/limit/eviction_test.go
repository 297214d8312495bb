package limit

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestALimitStaysClosedWhenRedisEvictsItsLog(t *testing.T) {
	t.Parallel()
	server := testbed.RedisServer(t, "--maxmemory", "3mb", "--maxmemory-policy", "allkeys-random")
	l := &Limiter{DB: testbed.DB(t), Redis: testbed.OpenRedis(t, server.URL())}
	// Redis picks its victims at random, so among many limits it loses every combination of a limit's keys.
	gates := make([]*Gate, 40)
	for i := range gates {
		gates[i] = l.gate(models.NewID(), 1, time.Hour)
		call(t, gates[i])
	}

	limitKeys := func() int { return len(connect.FullClient(l.Redis).Keys(t.Context(), "sluice:*").Val()) }
	for before := limitKeys(); limitKeys() > before/2; {
		require.NoError(t, l.Redis.Do(t.Context(), "set", models.NewID(), strings.Repeat("x", 20_000)).Err())
	}
	require.NoError(t, l.Redis.Do(t.Context(), "config", "set", "maxmemory", 0).Err())

	for _, g := range gates {
		assert.InDelta(t, 60, snooze(t, g).Minutes(), 5)
	}
}

// overtaken is a client that lets something happen between a script that reports a lost log and the caller's next one.
type overtaken struct {
	connect.Redis
	meanwhile func()
	lost      bool
}

func (o *overtaken) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if o.lost {
		o.meanwhile()
	}
	answer := o.Redis.EvalSha(ctx, sha, keys, args...)
	wait, _ := answer.Int64()
	o.lost = wait < 0
	return answer
}

func TestALogThatIsLostTwiceStaysClosedForTheCallsBetween(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	require.NoError(t, admitScript.Load(t.Context(), l.Redis).Err())
	slow := &Limiter{DB: l.DB, Redis: &overtaken{Redis: l.Redis, meanwhile: sync.OnceFunc(func() {
		call(t, l.gate("api", 1, time.Hour))
		require.NoError(t, l.Redis.Do(t.Context(), "flushall").Err())
	})}}
	assert.InDelta(t, 60, snooze(t, slow.gate("api", 1, time.Hour)).Minutes(), 5)
}

func TestAShorterPauseDoesNotEndALongerOne(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	call(t, l.gate("api", 9, time.Second))
	for _, length := range []time.Duration{time.Minute, time.Hour, time.Minute} {
		l.gate("api", 9, time.Second).Pause(t.Context(), length)
	}
	assert.InDelta(t, 60, snooze(t, l.gate("api", 9, time.Second)).Minutes(), 5)
}
