package limit

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const (
	// The longest wait that is spent on the worker; a longer one is a snooze.
	patience = 2 * time.Second
	// A snooze ends this much early, so that the task is back in time for its slot.
	headStart = 500 * time.Millisecond
)

// line is where one process's callers wait for a limit. Only its head asks Redis, or every slot that came free would
// wake them all. Each gate has one place in it, so a task with many calls does not crowd out one with few.
type line struct {
	head  turn
	gates atomic.Int32
	shut  atomic.Bool // the head has been told to wait
}

func (l *Limiter) line(name string) *line {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines == nil {
		l.lines = map[string]*line{}
	}
	if l.lines[name] == nil {
		l.lines[name] = &line{head: make(turn, 1)}
	}
	return l.lines[name]
}

// turn is a lock that is given in the order in which it was asked for.
type turn chan struct{}

func (t turn) take(ctx context.Context) bool {
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turn) pass() { <-t }

// fullError is the snooze of a limit, as against that of a receiver.
type fullError struct{ error }

func (e fullError) Unwrap() error { return e.error }

// Acquire admits a call that takes at most timeout. Where that needs a long wait it returns a worker.Snooze.
func (g *Gate) Acquire(ctx context.Context, timeout time.Duration) (*Slot, error) {
	slot := &Slot{gate: g, id: models.NewID()}
	var (
		wait time.Duration
		err  error
	)
	shut := g.line.shut.Load()
	if !shut {
		wait, err = g.try(ctx, slot, timeout)
	}
	if err == nil && (shut || wait > 0) {
		began := time.Now()
		if wait <= patience {
			wait, err = g.queue(ctx, slot, timeout)
		}
		g.waited(time.Since(began) + wait)
	}
	switch {
	case err != nil:
		return nil, err
	case wait > 0:
		return nil, fullError{worker.Snooze(max(0, wait-headStart))}
	default:
		return slot, nil
	}
}

// queue waits in the line. It returns 0 if the slot is admitted, and otherwise how long to stay away.
func (g *Gate) queue(ctx context.Context, slot *Slot, timeout time.Duration) (time.Duration, error) {
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !g.front.take(patient) {
		return g.giveWay(), ctx.Err()
	}
	defer g.front.pass()
	g.line.gates.Add(1)
	defer g.line.gates.Add(-1)
	if !g.line.head.take(patient) {
		return g.giveWay(), ctx.Err()
	}
	defer g.line.head.pass()
	for {
		wait, err := g.try(ctx, slot, timeout)
		if err != nil || wait == 0 || wait > patience || patient.Err() != nil {
			return wait, err
		}
		g.line.shut.Store(true)
		err = timing.Sleep(ctx, wait)
		g.line.shut.Store(false)
		if err != nil {
			return 0, err
		}
	}
}

// giveWay is how long a caller stays away that has run out of patience: while others use the limit, its worker can
// do other work.
func (g *Gate) giveWay() time.Duration {
	if g.line.gates.Load() > 1 {
		return patience + rand.N(patience) //nolint:gosec // only to spread their return
	}
	return time.Microsecond
}

// Wait is Acquire for a call that cannot be put off, since it continues an earlier one.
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
