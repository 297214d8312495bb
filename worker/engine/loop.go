package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
)

// Every calls pass at once, and then at each interval or nudge, until ctx ends. A failure is logged when it begins
// and when it is over, so that an outage takes two lines. A pass has the connections that are kept for loops.
func (e *Engine) Every(ctx context.Context, name string, interval time.Duration, nudge <-chan struct{}, pass func(context.Context) error) {
	ctx = connect.WithShare(ctx, connect.Loops)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		err := pass(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			e.Log.WarnContext(ctx, "cannot "+name+"; still trying", "error", err)
		case err == nil && failing:
			e.Log.InfoContext(ctx, "can "+name+" again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-nudge:
		}
	}
}

// Signal wakes a loop without waiting for it.
type Signal chan struct{}

// NewSignal returns a signal that holds one wake-up.
func NewSignal() Signal { return make(Signal, 1) }

// Raise wakes the loop, now or when it next waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
