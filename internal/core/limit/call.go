package limit

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/worker"
)

var (
	//go:embed pause.lua
	pauseSource string
	pauseScript = redis.NewScript(pauseSource)
)

// Call makes a call once the limit admits it, under a context that ends at its deadline. A worker.Snooze from the
// call pauses the limit.
func (g *Gate) Call(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	slot, err := g.Acquire(ctx, timeout)
	if err != nil {
		return err
	}
	defer slot.Release(ctx)
	bounded, cancel := context.WithDeadline(ctx, slot.Deadline)
	defer cancel()
	err = call(bounded)
	_, inner := errors.AsType[fullError](err) // another limit, which the call needed too
	if pause, asked := errors.AsType[*worker.SnoozeError](err); asked && !inner {
		g.Pause(ctx, pause.Delay)
	}
	return err
}

// Pause admits no call, on any worker, for as long as the receiver has asked. Where that cannot be recorded, the
// receiver will ask again.
func (g *Gate) Pause(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	_ = pauseScript.Run(ctx, g.limiter.Redis, []string{g.logKey()}, length.Microseconds()).Err()
	g.mu.Lock()
	defer g.mu.Unlock()
	until := time.Now().Add(length)
	if until.After(g.heldUntil) {
		g.heldUntil = until
	}
	if until.After(g.bound) && g.setBound(ctx, until) == nil { // so that it outlasts a flush
		g.bound = until
	}
}
