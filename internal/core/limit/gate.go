package limit

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/models"
)

var (
	//go:embed admit.lua
	admitSource string
	//go:embed release.lua
	releaseSource string

	admitScript   = redis.NewScript(admitSource)
	releaseScript = redis.NewScript(releaseSource)
)

const (
	// boundStep is how far ahead the bound in PostgreSQL is moved, so that it is written about once a second.
	boundStep = time.Second
	// cleanupTimeout bounds a write that must go ahead after its caller's context has ended.
	cleanupTimeout = 2 * time.Second
	// outageWait is the wait while Redis is unavailable. The extra nanosecond tells it from the log's waits, which are whole microseconds.
	outageWait = time.Second + time.Nanosecond
)

// Gate is one task's use of a limit. It may be shared by goroutines, and must be closed.
type Gate struct {
	limiter *Limiter
	id      string
	name    string
	calls   int
	per     time.Duration
	smooth  bool
	waiters *waitQueue
	front   fifoLock // held by the one caller of this gate that is in the queue

	mu        sync.Mutex
	bound     time.Time // PostgreSQL knows that the log may hold this gate's slots until then
	heldUntil time.Time // its ended calls and its pauses hold the limit until then
}

func (l *Limiter) gate(name string, calls int, per time.Duration) *Gate {
	return &Gate{limiter: l, id: models.NewID(), name: name, calls: calls, per: per, waiters: l.queueOf(name), front: make(fifoLock, 1)}
}

// logKey names the limit's log, which admit.lua describes.
func (g *Gate) logKey() string { return "sluice:limit:{" + g.name + "}:log" }

// Slot is the right to make one call.
type Slot struct {
	// Deadline is when the call must have ended.
	Deadline time.Time

	gate *Gate
	id   string
}

// try returns 0 if the slot is admitted, and otherwise how long to wait. A cancel does not interrupt it, because a slot that
// Redis admitted unnoticed would be held for its whole time-out.
func (g *Gate) try(ctx context.Context, slot *Slot, timeout time.Duration) (_ time.Duration, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	defer func() {
		if err != nil {
			err = fmt.Errorf("limit %s: %w", g.name, err)
		}
	}()
	if wait, err := g.smoothingWait(ctx); err != nil || wait > 0 {
		return wait, err
	}
	for {
		slot.Deadline = time.Now().Add(timeout)
		if wait, err := g.admit(ctx, slot.id, timeout); err != nil || wait > 0 {
			return wait, err
		}
		// If the bound had to move, the log may have been lost and reopened just before it did: ask again.
		if moved, err := g.extendBound(ctx, timeout); err != nil || !moved {
			return 0, err
		}
	}
}

// admit adds the slot to the log and returns 0, or returns how long to wait. For the slot "" it only checks, and adds nothing.
func (g *Gate) admit(ctx context.Context, slot string, timeout time.Duration) (time.Duration, error) {
	var lostAt, closed int64 // when the log was found lost, and how long that closes the limit, in microseconds
	for {
		wait, err := admitScript.Run(ctx, g.limiter.Redis, []string{g.logKey()},
			g.calls, g.per.Microseconds(), timeout.Microseconds(), slot, lostAt, closed).Int64()
		switch {
		case err != nil && isPermanent(err):
			return 0, err
		case err != nil:
			return outageWait, nil //nolint:nilerr // callers queue, and a lost Redis costs them no attempt
		case wait >= 0:
			return time.Duration(wait) * time.Microsecond, nil
		}
		lostAt = -wait
		err = g.limiter.DB.NewRaw(`
			select greatest(0, extract(epoch from max(held_until) - now()) * 1e6)::int8 from sluice.limit_use where name = ?`,
			g.name).Scan(ctx, &closed)
		if err != nil {
			return 0, err
		}
	}
}

// permanentErrors are parts of the Redis errors that waiting will not fix. They differ by version, and Redis 6.2 puts a prefix
// before an error from inside a script.
var permanentErrors = []string{
	"NOPERM", "The user executing the script", "ACL failure in script",
	"unknown command", "command called from", "not allowed from script", "WRONGTYPE",
}

// isPermanent tells those errors from an outage.
func isPermanent(err error) bool {
	answer, answered := errors.AsType[redis.Error](err)
	return answered && slices.ContainsFunc(permanentErrors, func(words string) bool { return strings.Contains(answer.Error(), words) })
}

// extendBound makes the bound in PostgreSQL cover a call that starts now. It reports whether the bound had to move.
func (g *Gate) extendBound(ctx context.Context, timeout time.Duration) (moved bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !time.Now().Add(timeout + g.per).After(g.bound) {
		return false, nil
	}
	bound := time.Now().Add(timeout + g.per + boundStep)
	if err := g.setBound(ctx, bound); err != nil {
		return false, err
	}
	g.bound = bound
	return true, nil
}

func (g *Gate) setBound(ctx context.Context, bound time.Time) error {
	_, err := g.limiter.DB.ExecContext(ctx, `
		with run_out as (
			delete from sluice.limit_use where id in (
				select id from sluice.limit_use where name = ?1 and id <> ?0 and held_until < now() for update skip locked))
		insert into sluice.limit_use (id, name, held_until) values (?0, ?1, now() + ?2 * interval '1 microsecond')
		on conflict (id) do update set held_until = excluded.held_until`,
		g.id, g.name, time.Until(bound).Microseconds())
	return err
}

// Release records that the call has ended. If Redis misses that, the slot is held for longer, which is safe. A call that was
// cancelled may still be on its way to the receiver, so it keeps its reservation, as a dead worker's call does.
func (s *Slot) Release(ctx context.Context) {
	g, ended := s.gate, time.Now()
	cutShort := ctx.Err() != nil && ended.Before(s.Deadline)
	if cutShort {
		ended = s.Deadline
	}
	g.mu.Lock()
	if until := ended.Add(g.per); until.After(g.heldUntil) {
		g.heldUntil = until
	}
	g.mu.Unlock()
	if cutShort {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = releaseScript.Run(ctx, g.limiter.Redis, []string{g.logKey()}, g.per.Microseconds(), s.id).Err()
}

// Return gives back a slot that was not used for a call. If Redis misses that, the slot stays held, which is safe.
func (s *Slot) Return(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = s.gate.limiter.Redis.Do(ctx, "zrem", s.gate.logKey(), s.id).Err()
}

// Close lowers the bound in PostgreSQL to what the gate's released calls really hold. Otherwise a restart of Redis would close
// the limit for as long as a call may take. If the write fails, the higher bound stays, which is safe.
func (g *Gate) Close(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.heldUntil.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	g.bound = g.heldUntil
	_ = g.setBound(ctx, g.bound)
}

const (
	// smoothSlack is how early a call may come. Without it, the time that each late wake-up loses would never be made up.
	smoothSlack = 100 * time.Millisecond
	// redis_rate counts its burst in whole tokens, and the slack may be a fraction of a turn.
	tokensPerCall = 20
)

// smoothingWait returns how long a smooth limit's next call must wait for its turn. It only spreads the calls, by GCRA. The log
// still enforces the limit, and decides alone if this request to Redis fails.
func (g *Gate) smoothingWait(ctx context.Context) (time.Duration, error) {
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
