package connect

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
)

// CallerWait is how long an HTTP caller waits for its turn before it is refused.
const CallerWait = 2 * time.Second

// ErrBusy is the error of an HTTP caller whose turn did not come in time.
var ErrBusy = fault.Unavailable.Public("the server is busy: try again in a moment")

// Semaphore bounds how many may do something at once. They pass in the order in which they came. A nil Gate has no bound.
type Semaphore chan struct{}

// NewSemaphore returns a gate with that many places.
func NewSemaphore(places int) Semaphore { return make(Semaphore, places) }

// Acquire waits for a place, which Leave must give back. An HTTP caller gets ErrBusy after CallerWait.
func (g Semaphore) Acquire(ctx context.Context) error {
	if g == nil || g.tryAcquire() {
		return nil
	}
	ctx, cancel := LimitWait(ctx)
	defer cancel()
	_, err := acquireAny(ctx, g, nil, nil)
	return err
}

// Release gives a place back.
func (g Semaphore) Release() {
	if g != nil {
		<-g
	}
}

func (g Semaphore) tryAcquire() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquireAny takes a place in the first of the gates that has one, and returns that gate. It skips those that are nil.
func acquireAny(ctx context.Context, first, second, third Semaphore) (Semaphore, error) {
	for _, g := range [...]Semaphore{first, second, third} {
		if g.tryAcquire() {
			return g, nil
		}
	}
	select {
	case first <- struct{}{}:
		return first, nil
	case second <- struct{}{}:
		return second, nil
	case third <- struct{}{}:
		return third, nil
	case <-ctx.Done():
		if context.Cause(ctx) == ErrBusy { //nolint:errorlint // limitWait gives the bare one
			return nil, ErrBusy
		}
		return nil, ctx.Err()
	}
}

// LimitWait returns the context for a wait, which ends after CallerWait if ctx is an HTTP caller's.
func LimitWait(ctx context.Context) (context.Context, context.CancelFunc) {
	return limitWait(ctx, CallerWait)
}

// limitWait ends an HTTP caller's context after that time, with the cause ErrBusy. Others wait as long as they like.
func limitWait(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if !IsCaller(ctx) {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, ErrBusy)
}
