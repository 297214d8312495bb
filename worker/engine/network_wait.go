package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/worker"
)

// attemptKey finds the attempt in its handler's context.
type attemptKey struct{}

// networkWait is an attempt's use of a wait slot.
type networkWait struct {
	mu       sync.Mutex
	receiver string    // the receiver whose wait slot the attempt holds, if any
	since    time.Time // when the attempt took the wait slot
	calls    int       // the calls of WaitOn that are in progress
	ended    bool      // the attempt has ended, although an abandoned handler may still run
}

// WaitOn runs call, which mostly waits for another server, and lets the worker start another task meanwhile. receiver
// names that server, or the resource that stands for it, as "channel/ops" does. Its letter case does not matter.
//
// The attempt trades its slot for one of the receiver's wait slots, and keeps that until it ends. If there is none, call
// is not run and the error is a snooze, which the handler must return: the task is then parked until a worker has room.
// Only an attempt's first WaitOn can fail in this way.
//
// The attempt does not queue for a slot when call returns, since it has a result to record, and may hold a lock that the
// tasks in the slots wait for. Instead the worker counts it again, and starts fewer tasks until it has ended. The
// attempts in wait slots have no more transactions open than the worker has slots.
//
// Outside a task, and inside a task's transaction, WaitOn only runs call.
func WaitOn(ctx context.Context, receiver string, call func() error) error {
	if a, inTask := ctx.Value(attemptKey{}).(*attempt); inTask {
		return a.waitOn(ctx, receiver, call)
	}
	return call()
}

func (a *attempt) waitOn(ctx context.Context, receiver string, call func() error) error {
	if !a.mayLeaveSlot() {
		return call()
	}
	if err := a.beginWait(ctx, truncate(strings.ToLower(receiver), maxKeyBytes)); err != nil {
		return err
	}
	defer a.endWait()
	return call()
}

// mayLeaveSlot is false inside the attempt's transaction, which holds a connection. It is also false for a suspect, which must run
// alone, and for a continuous task, which has releaseIfContinuous instead.
func (a *attempt) mayLeaveSlot() bool {
	if !a.committing.TryLock() {
		return false
	}
	defer a.committing.Unlock()
	return a.task.Interruptions < suspectInterruptions && !continuous(a.task)
}

func (a *attempt) beginWait(ctx context.Context, receiver string) error {
	w := &a.network
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return context.Canceled
	}
	if w.receiver == "" {
		if !a.runner.waitSlots.acquire(ctx, receiver) {
			a.Log().InfoContext(ctx, "waits for its turn, since the worker has no room for more calls to "+receiver)
			return parkError{receiver}
		}
		w.receiver, w.since = receiver, time.Now()
		a.releaseSlots()
	}
	if w.calls++; w.calls == 1 {
		a.runner.addSlotless(1)
	}
	return nil
}

func (a *attempt) endWait() {
	w := &a.network
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calls--; w.calls == 0 && !w.ended {
		a.runner.addSlotless(-1)
	}
}

// leaveWaitSlot releases the wait slot when the attempt ends, even if an abandoned handler is still in a call.
func (a *attempt) leaveWaitSlot() {
	w := &a.network
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended = true; w.receiver == "" {
		return
	}
	if w.calls > 0 {
		a.runner.addSlotless(-1)
	}
	a.runner.waitSlots.release(w.receiver, time.Since(w.since))
	if a.runner.anyParked.Load() {
		a.runner.due.Raise()
	}
}

// Gate is one attempt's use of a rate limit.
type Gate interface {
	// Call makes a call once the limit admits it, as worker.Task's Limited describes.
	Call(ctx context.Context, timeout time.Duration, call func(context.Context) error) error
	Close(ctx context.Context)
}

// gates are the rate limits that an attempt has opened, by name.
type gates struct {
	mu   sync.Mutex
	open map[string]Gate
}

func (a *attempt) Limited(ctx context.Context, limit string, timeout time.Duration, call func(context.Context) error) error {
	if timeout <= 0 {
		return worker.Permanent(errors.New("a limited call needs a time-out above zero"))
	}
	gate, err := a.gate(ctx, limit)
	if err != nil {
		return err
	}
	snooze := a.outsideWindow(ctx)
	if snooze != nil {
		return snooze
	}
	err = a.waitOn(ctx, "limit/"+limit, func() error {
		return gate.Call(ctx, timeout, func(ctx context.Context) error {
			if snooze = a.outsideWindow(ctx); snooze != nil {
				return nil //nolint:nilerr // from here, a snooze would pause the whole limit
			}
			return call(ctx)
		})
	})
	return cmp.Or(snooze, err)
}

func (a *attempt) gate(ctx context.Context, limit string) (Gate, error) {
	a.gates.mu.Lock()
	defer a.gates.mu.Unlock()
	if gate := a.gates.open[limit]; gate != nil {
		return gate, nil
	}
	gate, err := a.runner.openGate(ctx, limit)
	if err != nil {
		return nil, err
	}
	if a.gates.open == nil {
		a.gates.open = map[string]Gate{}
	}
	a.gates.open[limit] = gate
	return gate, nil
}

func (g *gates) close(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, gate := range g.open {
		gate.Close(ctx)
	}
}
