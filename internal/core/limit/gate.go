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
	// How far ahead of need the bound in PostgreSQL is moved, so that it is written about once a second.
	boundStep = time.Second
	// How long a write that tidies up may take once its caller's context has ended.
	tidyTimeout = 2 * time.Second
	// How long to wait while Redis is away. No wait of the log's, which are whole microseconds, is taken for it.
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
	line    *line
	front   turn // of its own callers, the one that stands in the line

	mu        sync.Mutex
	bound     time.Time // PostgreSQL knows that the log may hold this gate's slots until then
	heldUntil time.Time // by its calls that have ended, and its pauses
}

func (l *Limiter) gate(name string, calls int, per time.Duration) *Gate {
	return &Gate{limiter: l, id: models.NewID(), name: name, calls: calls, per: per, line: l.line(name), front: make(turn, 1)}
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

// try returns 0 if the slot is admitted, and otherwise how long to wait. It is not cut short, or a slot that was
// admitted unseen would be held for its whole time-out.
func (g *Gate) try(ctx context.Context, slot *Slot, timeout time.Duration) (_ time.Duration, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	defer func() {
		if err != nil {
			err = fmt.Errorf("limit %s: %w", g.name, err)
		}
	}()
	if wait, err := g.pace(ctx); err != nil || wait > 0 {
		return wait, err
	}
	for {
		slot.Deadline = time.Now().Add(timeout)
		if wait, err := g.admit(ctx, slot.id, timeout); err != nil || wait > 0 {
			return wait, err
		}
		// If the bound had to move, the log may have been lost and reopened just before it did: ask again.
		if moved, err := g.cover(ctx, timeout); err != nil || !moved {
			return 0, err
		}
	}
}

// admit returns 0 if the slot is in the log, and otherwise how long to wait. For the slot "" it only looks.
func (g *Gate) admit(ctx context.Context, slot string, timeout time.Duration) (time.Duration, error) {
	var lostAt, closed int64 // when the log was found lost, and how long that closes the limit, in microseconds
	for {
		wait, err := admitScript.Run(ctx, g.limiter.Redis, []string{g.logKey()},
			g.calls, g.per.Microseconds(), timeout.Microseconds(), slot, lostAt, closed).Int64()
		switch {
		case err != nil && refused(err):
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

// refusals are the words of the answers that waiting will not change. They differ by version, and Redis 6.2 puts those
// from inside a script behind its own.
var refusals = []string{
	"NOPERM", "The user executing the script", "ACL failure in script",
	"unknown command", "command called from", "not allowed from script", "WRONGTYPE",
}

// refused tells such an answer from an outage.
func refused(err error) bool {
	answer, answered := errors.AsType[redis.Error](err)
	return answered && slices.ContainsFunc(refusals, func(words string) bool { return strings.Contains(answer.Error(), words) })
}

// cover sees to it that the bound in PostgreSQL covers a call that starts now, and reports whether it had to move.
func (g *Gate) cover(ctx context.Context, timeout time.Duration) (moved bool, err error) {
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

// Release says that the call has ended. If Redis does not hear of it, the slot is held for longer, which is safe.
// A call that the end of ctx cut short may still be on its way, so it keeps its reservation, as a dead worker's does.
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	_ = releaseScript.Run(ctx, g.limiter.Redis, []string{g.logKey()}, g.per.Microseconds(), s.id).Err()
}

// Return gives back a slot that no call was made with. If Redis does not hear of it, the slot stays held, which is safe.
func (s *Slot) Return(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	_ = s.gate.limiter.Redis.Do(ctx, "zrem", s.gate.logKey(), s.id).Err()
}

// Close pulls the bound in to what the gate's calls, all released by now, really hold. Without that, a restart of
// Redis would close the limit for as long as a call may take. If it fails the bound stays, which is safe.
func (g *Gate) Close(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.heldUntil.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	g.bound = g.heldUntil
	_ = g.setBound(ctx, g.bound)
}
