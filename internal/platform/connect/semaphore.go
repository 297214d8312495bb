package connect

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/platform/fault"
)

// callerWait is how long an HTTP caller waits for its turn before it is refused.
const callerWait = 2 * time.Second

// ErrBusy is the error of an HTTP caller whose turn did not come in time.
var ErrBusy = fault.Unavailable.Public("the server is busy: try again in a moment")

// Semaphore bounds how many may do something at once. Waiters are served in the order in which they came, and an HTTP caller waits
// only briefly. A nil Semaphore has no bound.
type Semaphore chan struct{}

// NewSemaphore returns a semaphore with that many places.
func NewSemaphore(places int) Semaphore { return make(Semaphore, places) }

// Acquire waits for a place, which Release must give back. An HTTP caller gets ErrBusy after callerWait.
func (s Semaphore) Acquire(ctx context.Context) error {
	if s == nil || s.tryAcquire() {
		return nil
	}
	ctx, cancel := LimitWait(ctx)
	defer cancel()
	_, err := acquireAny(ctx, s, nil, nil)
	return err
}

// Release gives a place back.
func (s Semaphore) Release() {
	if s != nil {
		<-s
	}
}

func (s Semaphore) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

// acquireAny takes a place in the first of the semaphores that has one, and returns that semaphore. It skips those that are nil.
func acquireAny(ctx context.Context, first, second, third Semaphore) (Semaphore, error) {
	for _, s := range [...]Semaphore{first, second, third} {
		if s.tryAcquire() {
			return s, nil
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

// LimitWait returns the context for a wait, which ends after callerWait if ctx is an HTTP caller's.
func LimitWait(ctx context.Context) (context.Context, context.CancelFunc) {
	return limitWait(ctx, callerWait)
}

// limitWait ends an HTTP caller's context after limit, with the cause ErrBusy. It leaves any other context as it is.
func limitWait(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if !IsCaller(ctx) {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, ErrBusy)
}

// CallerWaitTracer limits an HTTP caller's wait for a full pgxpool to callerWait. It is a tracer because pgx has no other hook
// before that wait.
type CallerWaitTracer struct{}

type cancelWaitKey struct{}

// TraceAcquireStart returns the context under which the pool waits.
func (CallerWaitTracer) TraceAcquireStart(ctx context.Context, pool *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	if !IsCaller(ctx) {
		return ctx
	}
	if stat := pool.Stat(); stat.AcquiredConns()+stat.ConstructingConns() < stat.MaxConns() {
		return ctx // a login may take longer
	}
	ctx, cancel := LimitWait(ctx)
	return context.WithValue(ctx, cancelWaitKey{}, cancel)
}

// TraceAcquireEnd stops the timer.
func (CallerWaitTracer) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireEndData) {
	if cancel, ok := ctx.Value(cancelWaitKey{}).(context.CancelFunc); ok {
		cancel()
	}
}

// TraceQueryStart does nothing. Every tracer must have it.
func (CallerWaitTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

// TraceQueryEnd does nothing. Every tracer must have it.
func (CallerWaitTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
