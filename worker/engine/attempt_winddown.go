package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/worker"
)

const (
	// callGrace is how long calls that are under way may go on after a cancel or a time-out. It is a call's default time-out.
	callGrace = 10 * time.Second
	// shutdownCallGrace replaces callGrace once the worker's own grace is over. By default it and that grace fit in the ten
	// seconds that Docker waits.
	shutdownCallGrace = 3 * time.Second
	// recordGrace is how long the handler then has to record the calls.
	recordGrace = 3 * time.Second
)

// WindDown is a set of contexts that end one after the other when an attempt is stopped. It is for a built-in handler that must
// record every outside call that was answered, however the attempt ends. If the lease is lost, they all end at once.
//
//nolint:containedctx // they are the result of one call
type WindDown struct {
	// Starting is for starting calls. It ends with the attempt's context, and as soon as the worker begins to shut down.
	Starting context.Context
	// Calling is for the calls that have started.
	Calling context.Context
	// Recording is for Record.
	Recording context.Context
}

// WindDownOf returns the contexts for an attempt, given the attempt's own ctx. The handler calls release when it returns.
func WindDownOf(ctx context.Context, task worker.Task) (_ WindDown, release func()) {
	a := task.(*attempt) //nolint:errcheck // a handler is given no other
	a.windsDown.Store(true)
	starting, stopStarting := context.WithCancel(ctx)
	recording, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	calling, stopCalling := context.WithCancelCause(recording)
	// A shutdown may begin after a cancel, and the worker does not live for the cancel's longer grace.
	forgetShutdown := context.AfterFunc(a.runner.untilGraceEnds, func() {
		_ = timing.Sleep(calling, shutdownCallGrace)
		stopCalling(errShutdown)
	})
	go func() {
		defer stopRecording()
		defer stopStarting()
		select {
		case <-a.runner.untilShutdown.Done():
			stopStarting()
		case <-starting.Done():
		}
		select {
		case <-ctx.Done():
		case <-recording.Done():
		}
		calls, record := graces(ctx)
		_ = timing.Sleep(recording, calls)
		stopCalling(context.Cause(ctx))
		_ = timing.Sleep(recording, record)
	}()
	return WindDown{starting, calling, recording}, func() { forgetShutdown(); stopStarting(); stopRecording() }
}

// graces returns how long an attempt whose context has ended has for its calls, and then for recording them.
func graces(ctx context.Context) (calls, record time.Duration) {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errLeaseLost), errors.Is(cause, errInDoubt):
		return 0, 0
	case errors.Is(cause, errShutdown):
		return shutdownCallGrace, recordGrace
	default:
		return callGrace, recordGrace
	}
}

// returnTimeout is how long the handler has to return once ctx has ended.
func (a *attempt) returnTimeout(ctx context.Context) time.Duration {
	if !a.windsDown.Load() {
		return abandonTimeout
	}
	calls, record := graces(ctx)
	return max(abandonTimeout, calls+record)
}

// Record is the task's Checkpoint for what has already happened outside, so it also commits after a cancel. It then
// cancels the tasks that fn has spawned, and ends the attempt's context.
func Record(ctx context.Context, task worker.Task, state any, fn func(context.Context, worker.Tx) error) error {
	return task.(*attempt).saveCheckpoint(ctx, state, fn, true) //nolint:errcheck // a handler is given no other
}
