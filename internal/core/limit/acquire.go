package limit

import (
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	// maxInlineWait is the longest wait that a task spends on the worker. A longer wait becomes a snooze.
	maxInlineWait = 2 * time.Second
	// snoozeLead is how much early a snooze ends, so that the task is back in time for its slot.
	snoozeLead = 500 * time.Millisecond
)

// waitQueue is where one process's callers wait for a limit. Only its head asks Redis; otherwise every freed slot would wake
// all callers. Each gate has one place in the queue, so a task with many calls does not crowd out a task with few.
type waitQueue struct {
	head    fifoLock
	gates   atomic.Int32
	blocked atomic.Bool // the head has been told to wait
}

func (l *Limiter) queueOf(name string) *waitQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = map[string]*waitQueue{}
	}
	if l.queues[name] == nil {
		l.queues[name] = &waitQueue{head: make(fifoLock, 1)}
	}
	return l.queues[name]
}

// fifoLock is a lock that is granted in the order of the requests, and whose wait a context can end.
type fifoLock chan struct{}

func (t fifoLock) lock(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t fifoLock) unlock() { <-t }

// fullError marks a snooze that a full limit caused, and that no receiver asked for.
type fullError struct{ error }

func (e fullError) Unwrap() error { return e.error }

// Acquire admits a call that takes at most timeout. Where that needs a long wait it returns a worker.Snooze.
func (g *Gate) Acquire(ctx context.Context, timeout time.Duration) (*Slot, error) {
	slot := &Slot{gate: g, id: models.NewID()}
	var (
		wait time.Duration
		err  error
	)
	shut := g.waiters.blocked.Load()
	if !shut {
		wait, err = g.try(ctx, slot, timeout)
	}
	if err == nil && (shut || wait > 0) {
		began := time.Now()
		if wait <= maxInlineWait {
			wait, err = g.waitInQueue(ctx, slot, timeout)
		}
		g.waited(time.Since(began) + wait)
	}
	switch {
	case err != nil:
		return nil, err
	case wait > 0:
		return nil, fullError{worker.Snooze(max(0, wait-snoozeLead))}
	default:
		return slot, nil
	}
}

// waitInQueue waits for the slot in the process's queue. It returns 0 if the slot is admitted, and otherwise how long to snooze.
func (g *Gate) waitInQueue(ctx context.Context, slot *Slot, timeout time.Duration) (time.Duration, error) {
	patient, cancel := context.WithTimeout(ctx, maxInlineWait)
	defer cancel()
	if !g.front.lock(patient) {
		return g.yieldDelay(), ctx.Err()
	}
	defer g.front.unlock()
	g.waiters.gates.Add(1)
	defer g.waiters.gates.Add(-1)
	if !g.waiters.head.lock(patient) {
		return g.yieldDelay(), ctx.Err()
	}
	defer g.waiters.head.unlock()
	for {
		wait, err := g.try(ctx, slot, timeout)
		if err != nil || wait == 0 || wait > maxInlineWait || patient.Err() != nil {
			return wait, err
		}
		g.waiters.blocked.Store(true)
		err = timing.Sleep(ctx, wait)
		g.waiters.blocked.Store(false)
		if err != nil {
			return 0, err
		}
	}
}

// yieldDelay returns the snooze of a caller that has waited for maxInlineWait. It is long if other tasks use the limit, so that
// the worker can do other work meanwhile.
func (g *Gate) yieldDelay() time.Duration {
	if g.waiters.gates.Load() > 1 {
		return maxInlineWait + rand.N(maxInlineWait) //nolint:gosec // only to spread their return
	}
	return time.Microsecond
}

// Wait is like Acquire, but never snoozes. It is for a call that continues an earlier one, and so cannot be put off.
func (g *Gate) Wait(ctx context.Context, timeout time.Duration) (*Slot, error) {
	for slot := (&Slot{gate: g, id: models.NewID()}); ; {
		wait, err := g.try(ctx, slot, timeout)
		if err == nil && wait == 0 {
			return slot, nil
		}
		if err == nil {
			g.waited(wait)
			err = timing.Sleep(ctx, wait)
		}
		if err != nil {
			return nil, err
		}
	}
}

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

// Pause closes the limit on every worker for as long as the receiver has asked. If Redis cannot record the pause, the
// receiver will ask again.
func (g *Gate) Pause(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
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

// OpenRate returns a gate on a rate that is part of another resource. The name must not be one that a Limit can have.
func (l *Limiter) OpenRate(name string, rate Rate) *Gate {
	return l.gate(name, rate.Calls, rate.Per.Value())
}

// Admit counts an incoming call, or refuses it and returns how long the caller should wait.
func (g *Gate) Admit(ctx context.Context) (wait time.Duration, err error) {
	if wait, err = g.try(ctx, &Slot{gate: g, id: models.NewID()}, 0); wait == outageWait {
		return 0, fault.Unavailable.New("limit %s: Redis is down, full or read-only", g.name)
	}
	return wait, err
}
