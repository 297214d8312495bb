package limit

import (
	"context"
	"time"

	"github.com/go-redis/redis_rate/v10"
)

const (
	// A call may come this much before its turn. Without that, each late wake-up would be time lost for good.
	smoothSlack = 100 * time.Millisecond
	// redis_rate counts its burst in whole tokens, and the slack may be a fraction of a turn.
	tokensPerCall = 20
)

// pace returns how long a smooth limit's next call must wait for its turn. It only spreads calls: GCRA is no guard,
// and where Redis fails it leaves the answer to the log.
func (g *Gate) pace(ctx context.Context) (time.Duration, error) {
	if !g.smooth {
		return 0, nil
	}
	if wait, err := g.admit(ctx, "", 0); err != nil || wait > 0 { // a turn that the log then refused would be lost
		return wait, err
	}
	rate := redis_rate.Limit{Rate: g.calls * tokensPerCall, Period: g.per}
	rate.Burst = tokensPerCall + int(int64(min(smoothSlack, g.per/10))*int64(rate.Rate)/int64(g.per))
	if turn, err := redis_rate.NewLimiter(g.limiter.Redis).AllowN(ctx, "sluice:"+g.name, rate, tokensPerCall); err == nil && turn.Allowed == 0 {
		return max(turn.RetryAfter, time.Microsecond), nil
	}
	return 0, nil
}
