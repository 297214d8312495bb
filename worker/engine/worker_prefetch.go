package engine

import (
	"context"
	"sync"
	"time"
)

const (
	// A worker takes tasks ahead of its slots only as far as it has just shown that it gets through in this time.
	prefetchWindow = 40 * time.Millisecond
	maxPrefetch    = 256
	// Then its claims and its ends are gathered for this long, since a statement costs as much as ten of its rows.
	batchDelay = 4 * time.Millisecond
	// A task that was taken ahead, and has found no slot in this time, is handed back for any worker.
	maxPrefetchWait = 250 * time.Millisecond
)

// prefetcher lets a worker on very short tasks take them in batches. An idle worker, or one on longer tasks, takes none
// that it has no slot for, and so keeps none from other workers or ahead of a higher priority.
type prefetcher struct {
	slots int

	mu                sync.Mutex
	since             time.Time
	current, previous int // the tasks that ended in this span of a horizon, and in the last
	// Messages that Redis has handed over, and those of them that have got to a handler and have left it.
	fetched, arrived, left int
	// slotless are those of them that take no slot: continuous tasks, and those that wait on the network.
	slotless int
	room     Signal
}

// allowance is how many tasks the worker may hold beyond its slots.
func (p *prefetcher) allowance() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rotate()
	return min(max(p.current, p.previous, p.slots)-p.slots, maxPrefetch)
}

func (p *prefetcher) rotate() {
	if age := time.Since(p.since); age > 2*prefetchWindow {
		p.since, p.current, p.previous = time.Now(), 0, 0
	} else if age > prefetchWindow {
		p.since, p.current, p.previous = time.Now(), 0, p.current
	}
}

// awaitBatch is the wait for others to join a batch.
func (p *prefetcher) awaitBatch() {
	if p.allowance() > 0 {
		time.Sleep(batchDelay)
	}
}

// admit waits until the worker may take another message, or ctx has ended, and returns how many it may take.
func (p *prefetcher) admit(ctx context.Context) int {
	for ctx.Err() == nil {
		most := p.slots + p.allowance()
		p.mu.Lock()
		held := p.fetched - p.left - p.slotless
		p.mu.Unlock()
		if held < most {
			return most - held
		}
		select {
		case <-p.room:
		case <-ctx.Done():
		case <-time.After(time.Second):
			p.locked(func() { p.fetched = p.arrived }) // asynq drops a message that it cannot read
		}
	}
	return 1
}

func (p *prefetcher) fetch(n int) { p.locked(func() { p.fetched += n }) }
func (p *prefetcher) arrive() {
	p.locked(func() { p.arrived++; p.fetched = max(p.fetched, p.arrived) })
}

func (p *prefetcher) addSlotless(by int) {
	p.locked(func() { p.slotless += by })
	p.room.Raise()
}

func (p *prefetcher) slotlessCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slotless
}

func (p *prefetcher) leave(worked bool) {
	p.locked(func() {
		if p.left++; worked {
			p.rotate()
			p.current++
		}
	})
	p.room.Raise()
}

func (p *prefetcher) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}
