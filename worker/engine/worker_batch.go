package engine

import "sync"

// batcher does in one statement what its callers ask for meanwhile. Those who come while one runs go together in the next.
type batcher[T any] struct {
	do    func(items []T)
	delay func() // may wait for more to come

	mu      sync.Mutex
	turn    sync.Mutex // held while a statement runs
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
