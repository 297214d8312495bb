package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// abandonTimeout is how long a handler has to return once its context has ended. It is then abandoned, and can commit nothing.
const abandonTimeout = 2 * time.Second

// Why an attempt's context ends.
var (
	errCancelled    = errors.New("cancelled")
	errShutdown     = errors.New("the worker is shutting down")
	errLeaseLost    = errors.New("the lease was lost")
	errTimeout      = errors.New("timed out")
	errWindowClosed = errors.New("its window has closed")
	errInDoubt      = errors.New("the connection to PostgreSQL broke during a commit")
)

// attempt is the worker.Task that a handler is given.
type attempt struct {
	runner   *runner
	task     *models.Task
	started  time.Time
	stop     context.CancelCauseFunc
	handed   any
	slots    int64
	logLines *attemptLog
	log      func() *slog.Logger // made on first use, because making it costs more than running an empty task
	gates    gates
	network  networkWait

	committing    sync.Mutex // allows one transaction at a time, and guards inDoubt and commitErr
	inDoubt       bool       // a commit got no answer
	commitErr     error      // why the last transaction failed, if it did
	checkpoint    atomic.Pointer[json.RawMessage]
	finished      atomic.Bool
	next          atomic.Pointer[handOver]
	slotsReleased atomic.Bool
	slotless      atomic.Bool // see releaseIfContinuous
	windsDown     atomic.Bool // see WindDown
}

func (a *attempt) ID() string          { return a.task.ID }
func (a *attempt) Attempt() int        { return a.task.Attempts }
func (a *attempt) Log() *slog.Logger   { return a.log() }
func (a *attempt) Args(into any) error { return json.Unmarshal(a.task.Args, into) }

// Retries is how many attempts at a task have failed since it last made progress. Unlike the attempt's number, it does
// not count snoozes and interruptions.
func Retries(task worker.Task) int { return task.(*attempt).task.RetryCount } //nolint:errcheck // a handler is given no other

func (a *attempt) Resume(into any) error {
	if checkpoint := *a.checkpoint.Load(); checkpoint != nil {
		return json.Unmarshal(checkpoint, into)
	}
	return nil
}

// attempt runs the handler of a claimed task, and records how the attempt ended. It returns the task that the handler has handed
// over, if any, and whether the attempt has released its slots.
func (r *runner) attempt(task *models.Task, handed any, slots int64) (next *handOver, released bool) {
	ctx, stop := context.WithCancelCause(connect.TrackTransactions(r.untilGraceEnds))
	defer stop(nil)
	if continuous(task) {
		defer context.AfterFunc(r.untilShutdown, func() { stop(errShutdown) })() //nolint:contextcheck // see runner
	} else {
		timeout := time.Duration(task.TimeoutMS) * time.Millisecond
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", errTimeout, timeout))
		defer cancel()
	}
	a := &attempt{runner: r, task: task, started: time.Now(), stop: stop, handed: handed, slots: slots, logLines: &attemptLog{}}
	a.checkpoint.Store(&task.Checkpoint)
	a.log = sync.OnceValue(func() *slog.Logger {
		return a.logLines.logger(r.log.With("task", task.ID, "type", task.Type), slog.Level(task.LogLevel), r.redact)
	})
	r.metrics.wait.WithLabelValues(task.Type).Observe(task.Updated.Sub(task.Due).Seconds())
	r.leases.hold(a)
	defer r.leases.drop(a)
	defer a.leaveWaitSlot()

	early, returned := a.await(context.WithValue(ctx, attemptKey{}, a))
	if a.slotless.Swap(true) {
		r.addSlotless(-1)
	}
	if returned { // an abandoned handler may still be making calls
		a.gates.close(ctx)
	}
	switch {
	case a.finished.Load():
	case returned && a.slotsReleased.Load():
		r.endEarlyWithoutSlot(a, early)
	default:
		r.endEarly(a, early, !returned)
	}
	return a.next.Load(), a.slotsReleased.Swap(true)
}

// releaseSlots releases the attempt's slots before it has ended.
func (a *attempt) releaseSlots() {
	if !a.slotsReleased.Swap(true) {
		a.runner.slots.Release(a.slots)
	}
}

// await runs the handler until it returns, or has ignored the end of ctx for too long.
func (a *attempt) await(ctx context.Context) (early earlyEnd, returned bool) {
	done := make(chan earlyEnd, 1)
	go a.handleAndRecover(ctx, done)
	select {
	case early := <-done:
		return early, true
	case <-ctx.Done():
	}
	select {
	case early := <-done:
		return early, true
	case <-time.After(a.returnTimeout(ctx)):
		a.Log().WarnContext(ctx, "the handler ignores the end of its context, and is left behind")
		return earlyEndOf(ctx, context.Cause(ctx)), false
	}
}

// handleAndRecover runs the handler, and reports its end even after a panic or a Goexit. It also examines the error under its
// recover, because the methods of an error that is a nil pointer can panic.
func (a *attempt) handleAndRecover(ctx context.Context, done chan<- earlyEnd) {
	early := earlyEnd{result: models.AttemptFailed, reason: "the handler's goroutine exited"}
	defer func() {
		if value := recover(); value != nil {
			early = earlyEndOf(ctx, fmt.Errorf("panic: %v\n\n%s", value, debug.Stack()))
		}
		if a.finished.Load() && early.reason != "" {
			a.Log().WarnContext(ctx, "the handler failed after it had finished its task", "error", early.reason)
		}
		done <- early
	}()
	if err := a.handle(ctx); err != nil {
		early = earlyEndOf(ctx, err)
	} else {
		early = earlyEnd{}
	}
}

// handle returns nil only if the task has finished.
func (a *attempt) handle(ctx context.Context) error {
	if snooze := a.outsideWindow(ctx); snooze != nil {
		return snooze
	}
	if err := a.runner.handlers[a.task.Type].Handle(ctx, a); err != nil || a.finished.Load() {
		return err
	}
	a.committing.Lock()
	commitErr := a.commitErr
	a.committing.Unlock()
	if commitErr != nil { // the handler ignored the error, and finishing would lose its writes
		return commitErr
	}
	if cause := context.Cause(ctx); errors.Is(cause, errShutdown) || errors.Is(cause, errWindowClosed) {
		// The work is done, so a shutdown or a pause that began meanwhile should not have it done again.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
	}
	if a.finishInBatch(ctx) {
		return nil
	}
	return a.runner.withQuerySlot(ctx, func() error { return a.Finish(connect.WithShare(ctx, connect.Attempts), nil) })
}
