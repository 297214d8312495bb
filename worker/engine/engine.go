package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	defaultLease       = 15 * time.Second
	defaultConcurrency = 8
)

// Config is what an Engine needs.
type Config struct {
	DB    *bun.DB
	Redis connect.Redis
	Log   *slog.Logger
	// Metrics, if set, is where the engine's series are registered.
	Metrics prometheus.Registerer
	// Redact, if set, hides secrets in what the engine logs, and in the errors and logs that it stores.
	Redact func(string) string
	// Counted, if set, is given the counters of each transaction that a task has committed.
	Counted func(taskType string, counters models.Counters)
	// OpenGate opens the rate limit of that name, for a handler that asks.
	OpenGate func(ctx context.Context, limit string) (Gate, error)
	// RunEnded are called in the transaction that ends a run, and so exactly once. They must be quick, lock no other run, and find
	// their rows by key, because sequential scans are turned off. For anything more, they enqueue a task.
	RunEnded []func(ctx context.Context, tx *Tx, run *models.Run) error

	// Labels are this process's labels as a worker.
	Labels []Label
	// Lease is how long a silent worker keeps its tasks. The default is 15 seconds.
	Lease time.Duration
	// Concurrency is the number of slots: the tasks that one worker runs at once, not counting those in [WaitOn]. The default is
	// 8.
	Concurrency int
	// Grace is how long running tasks may go on once their worker is told to stop.
	Grace time.Duration
}

// Engine creates tasks and runs, and works on them. Give it its handlers before any other use.
// It keeps its database, Redis and log to itself: a service that needs one of them is given it directly.
type Engine struct {
	// These are the values of the Config, with their defaults filled in.
	Labels       []Label
	Lease, Grace time.Duration
	Concurrency  int

	db       *bun.DB
	redis    connect.Redis
	log      *slog.Logger
	redact   func(string) string
	counted  func(string, models.Counters)
	openGate func(context.Context, string) (Gate, error)
	runEnded []func(context.Context, *Tx, *models.Run) error

	handlers    map[string]worker.Handler
	builtin     map[string]bool
	metrics     *metrics
	sendTimeout time.Duration // how long sending one transaction's messages may take
}

// New returns an engine with no handlers.
func New(c Config) *Engine {
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Redact == nil {
		c.Redact = func(text string) string { return text }
	} else {
		c.Log = RedactingLogger(c.Log, c.Redact)
	}
	return &Engine{
		Labels: c.Labels, Lease: cmp.Or(c.Lease, defaultLease), Grace: c.Grace, Concurrency: cmp.Or(c.Concurrency, defaultConcurrency),
		db: c.DB, redis: c.Redis, log: c.Log, redact: c.Redact, counted: c.Counted, openGate: c.OpenGate, runEnded: c.RunEnded,
		handlers: map[string]worker.Handler{}, builtin: map[string]bool{}, metrics: newMetrics(c.Metrics), sendTimeout: sendTimeout,
	}
}

// HandleBuiltin adds handlers that every worker has. Their types share the default queue.
func (e *Engine) HandleBuiltin(handlers ...worker.Handler) error {
	if err := e.Handle(handlers...); err != nil {
		return err
	}
	for _, handler := range handlers {
		e.builtin[handler.Type()] = true
	}
	return nil
}

// Handle adds a user's handlers. Each type has a queue of its own, which only workers with its handler read.
func (e *Engine) Handle(handlers ...worker.Handler) error {
	for _, handler := range handlers {
		if err := CheckType(handler.Type()); err != nil {
			return err
		}
		if e.handlers[handler.Type()] != nil {
			return fmt.Errorf("there are two handlers for the task type %s", handler.Type())
		}
		e.handlers[handler.Type()] = handler
		e.metrics.startAtZero(handler.Type())
	}
	return nil
}

// Builtin reports whether Sluice itself creates and handles the tasks of a type.
func (e *Engine) Builtin(taskType string) bool { return e.builtin[taskType] }

// Handles reports whether this process has a handler for a type.
func (e *Engine) Handles(taskType string) bool { return e.handlers[taskType] != nil }

// Types lists the task types that this process has handlers for.
func (e *Engine) Types() []string { return slices.Sorted(maps.Keys(e.handlers)) }

// Every calls pass at once, and then at each interval or nudge, until ctx ends. It logs a failure when it begins and when it is
// over, so that an outage takes two lines. A pass takes its connections from the share that is kept for loops.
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
			e.log.WarnContext(ctx, "cannot "+name+"; still trying", "error", err)
		case err == nil && failing:
			e.log.InfoContext(ctx, "can "+name+" again")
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
