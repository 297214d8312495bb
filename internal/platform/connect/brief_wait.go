package connect

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// CallerWaitTracer is a tracer that limits an HTTP caller's wait for a full pool of pgx's to CallerWait. Tracing is the only
// hook that pgx has before that wait.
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
