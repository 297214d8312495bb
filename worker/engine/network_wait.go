package engine

import (
	"context"
	"strings"
	"sync"
	"time"
)

// attemptKey finds the attempt in its handler's context.
type attemptKey struct{}

// networkWait is an attempt's use of a wait slot.
type networkWait struct {
	mu       sync.Mutex
	receiver string    // whose wait slot it has, if any
	since    time.Time // when it took that
	calls    int       // of WaitOn, that are under way
	ended    bool      // the attempt has, though its handler may go on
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

// mayLeaveSlot is false for an attempt that holds a connection, for a suspect, which must run alone, and for a
// continuous task, which leaves its slot in its own way.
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

// leaveWaitSlot gives back what the attempt has taken, also if its handler was left behind in a call.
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

// addSlotless changes the number of attempts that do not count against the worker's concurrency.
func (r *runner) addSlotless(by int) {
	r.prefetch.addSlotless(by)
	if r.inline && by > 0 {
		r.due.Raise() // which is how a waiting command looks for another task
	}
}
