package engine

import (
	"context"
	"sync"
	"time"
)

const (
	// prefetchWindow is the period over which a worker counts the tasks that it ends. It holds no more tasks than that count.
	prefetchWindow = 40 * time.Millisecond
	maxPrefetch    = 256
	// batchDelay is how long a prefetching worker waits to fill a batch of claims or ends. A statement costs as much as ten rows.
	batchDelay = 4 * time.Millisecond
	// maxPrefetchWait is how long a prefetched task waits for a slot before it is handed back for any worker.
	maxPrefetchWait = 250 * time.Millisecond
)

// prefetcher decides how many tasks a worker may hold. A worker on very short tasks holds more than it has slots, so that it can
// claim and end them in batches. Any other worker takes a task only for a free slot, and so keeps no task from another worker, and
// none ahead of a higher priority.
type prefetcher struct {
	slots int

	mu                sync.Mutex
	since             time.Time
	current, previous int // the tasks that ended in this prefetchWindow, and in the one before
	// These count the messages that were fetched from Redis, that have reached asynq's handler, and that have left it.
	fetched, arrived, left int
	// slotless counts the running tasks that take no slot: continuous tasks, and those that wait on the network.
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

// awaitBatch waits for more items to join a batch, if the worker is prefetching.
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

// batcher combines concurrent calls into batches. The items that arrive while one batch runs go together in the next.
type batcher[T any] struct {
	do    func(items []T)
	delay func() // may wait for more items before a batch starts

	mu      sync.Mutex
	turn    sync.Mutex // held while a batch runs
	filling *batch[T]
}

type batch[T any] struct {
	items []T
	done  chan struct{}
}

// add returns once the item has been done.
func (b *batcher[T]) add(item T) {
	b.mu.Lock()
	leads := b.filling == nil
	if leads {
		b.filling = &batch[T]{done: make(chan struct{})}
	}
	own := b.filling
	own.items = append(own.items, item)
	b.mu.Unlock()
	if !leads {
		<-own.done
		return
	}
	defer close(own.done)
	b.delay()
	b.turn.Lock()
	defer b.turn.Unlock()
	b.mu.Lock()
	b.filling = nil
	b.mu.Unlock()
	b.do(own.items)
}
