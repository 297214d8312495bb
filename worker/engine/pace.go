package engine

import (
	"context"
	"sync"
	"time"
)

const (
	// A worker takes tasks ahead of its slots only as far as it has just shown that it gets through in this time.
	horizon  = 40 * time.Millisecond
	maxAhead = 256
	// Then its claims and its ends are gathered for this long, since a statement costs as much as ten of its rows.
	gathering = 4 * time.Millisecond
	// A task that was taken ahead, and has found no slot in this time, is handed back for any worker.
	handBackAfter = 250 * time.Millisecond
)

// pace lets a worker on very short tasks take them in batches. An idle worker, or one on longer tasks, takes none
// that it has no slot for, and so keeps none from other workers or ahead of a higher priority.
type pace struct {
	slots int

	mu          sync.Mutex
	since       time.Time
	now, before int // the tasks that ended in this span of a horizon, and in the last
	// Messages that Redis has handed over, and those of them that have got to a handler and have left it.
	fetched, arrived, left int
	// aside are those of them that take no slot: continuous tasks, and those that wait on the network.
	aside int
	room  Signal
}

// ahead is how many tasks the worker may hold beyond its slots.
func (p *pace) ahead() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn()
	return min(max(p.now, p.before, p.slots)-p.slots, maxAhead)
}

func (p *pace) turn() {
	if age := time.Since(p.since); age > 2*horizon {
		p.since, p.now, p.before = time.Now(), 0, 0
	} else if age > horizon {
		p.since, p.now, p.before = time.Now(), 0, p.now
	}
}

// gather is the wait for others to join a batch.
func (p *pace) gather() {
	if p.ahead() > 0 {
		time.Sleep(gathering)
	}
}

// admit waits until the worker may take another message, or ctx has ended, and returns how many it may take.
func (p *pace) admit(ctx context.Context) int {
	for ctx.Err() == nil {
		most := p.slots + p.ahead()
		p.mu.Lock()
		held := p.fetched - p.left - p.aside
		p.mu.Unlock()
		if held < most {
			return most - held
		}
		select {
		case <-p.room:
		case <-ctx.Done():
		case <-time.After(time.Second):
			p.count(func() { p.fetched = p.arrived }) // asynq drops a message that it cannot read
		}
	}
	return 1
}

func (p *pace) fetch(n int) { p.count(func() { p.fetched += n }) }
func (p *pace) arrive()     { p.count(func() { p.arrived++; p.fetched = max(p.fetched, p.arrived) }) }

func (p *pace) widen(by int) {
	p.count(func() { p.aside += by })
	p.room.Raise()
}

func (p *pace) standingAside() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.aside
}

func (p *pace) leave(worked bool) {
	p.count(func() {
		if p.left++; worked {
			p.turn()
			p.now++
		}
	})
	p.room.Raise()
}

func (p *pace) count(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}
