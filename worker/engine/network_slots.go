package engine

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// waitSlotsPerSlot is how many wait slots a worker has for each of its slots.
	waitSlotsPerSlot = 16
	// waitSlotTimeout is how long an attempt keeps its slot while it queues for a wait slot. At a receiver that answers
	// sooner than this, queueing costs less than parking.
	waitSlotTimeout = 250 * time.Millisecond
)

// waitSlots bound the attempts of one worker that wait on the network. A receiver has at most as many as the worker has
// slots, and gets another only while it has fewer than are free. So slow receivers leave room for a quick one.
type waitSlots struct {
	perReceiver int
	total       int
	// transactions bounds the transactions that attempts in wait slots have open.
	transactions *semaphore.Weighted

	mu        sync.Mutex
	used      int
	receivers map[string]*receiverSlots // only those that are in use
}

type receiverSlots struct {
	slots *semaphore.Weighted
	used  int  // the attempts that hold a wait slot or queue for one
	slow  bool // the last wait was long, so attempts are parked rather than queued
}

func newWaitSlots(concurrency int) *waitSlots {
	return &waitSlots{
		perReceiver: concurrency, total: waitSlotsPerSlot * concurrency,
		transactions: semaphore.NewWeighted(int64(concurrency)), receivers: map[string]*receiverSlots{},
	}
}

// acquire reports whether it has taken a wait slot.
func (w *waitSlots) acquire(ctx context.Context, receiver string) bool {
	own := w.join(receiver)
	if own == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, waitSlotTimeout)
	defer cancel()
	if own.slots.TryAcquire(1) || own.slots.Acquire(ctx, 1) == nil {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leave(receiver, true)
	return false
}

// join returns nil if the receiver has no room, and will not soon have any.
func (w *waitSlots) join(receiver string) *receiverSlots {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.roomAmong(w.total-w.used, receiver) == 0 {
		return nil
	}
	own := w.receivers[receiver]
	if own == nil {
		own = &receiverSlots{slots: semaphore.NewWeighted(int64(w.perReceiver))}
		w.receivers[receiver] = own
	}
	own.used++
	w.used++
	return own
}

// release gives back a wait slot. held is how long the attempt had it.
func (w *waitSlots) release(receiver string, held time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.receivers[receiver].slots.Release(1)
	w.leave(receiver, held > waitSlotTimeout)
}

func (w *waitSlots) leave(receiver string, slow bool) {
	own := w.receivers[receiver]
	own.slow = slow
	w.used--
	if own.used--; own.used == 0 {
		delete(w.receivers, receiver)
	}
}

// rooms says how many more attempts each receiver has room for, if those before it use theirs.
func (w *waitSlots) rooms(receivers []string) []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	rooms, free := make([]int, len(receivers)), w.total-w.used
	for i, receiver := range receivers {
		rooms[i] = w.roomAmong(free, receiver)
		free -= rooms[i]
	}
	return rooms
}

// roomAmong returns how many more attempts a receiver may have, given the number of free wait slots. A quick receiver has room for
// one attempt to queue even when its own wait slots are all taken.
func (w *waitSlots) roomAmong(free int, receiver string) int {
	used, least := 0, 1
	if own := w.receivers[receiver]; own != nil {
		if used = own.used; own.slow {
			least = 0
		}
	}
	return max(0, min(max(w.perReceiver-used, least), (free-used+1)/2))
}

func (w *waitSlots) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.used == 0
}
