package pipeline

import (
	"context"
	"sync"
)

// The estimated memory of an event apart from its values, and of a value apart from its bytes.
const eventOverheadBytes, valueOverheadBytes = 160, 24

// eventQueue holds the events that arrive while the previous ones are written. So batches grow when the source is busy.
type eventQueue struct {
	mu     sync.Mutex
	events []Event
	weight int
	// filled and emptied each hold a signal.
	filled, emptied chan struct{}
}

func newEventQueue() *eventQueue {
	return &eventQueue{filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// put waits while it is full.
func (in *eventQueue) put(ctx context.Context, e Event) error {
	in.mu.Lock()
	in.events = append(in.events, e)
	in.weight += eventOverheadBytes + size(e.Old) + size(e.New) + valueOverheadBytes*(len(e.Old)+len(e.New))
	full := in.weight >= batchBytes
	if full {
		select {
		case <-in.emptied: // of an earlier take
		default:
		}
	}
	in.mu.Unlock()
	if full || e.Kind == Commit {
		signal(in.filled)
	}
	if !full {
		return nil
	}
	select {
	case <-in.emptied:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take returns the queued events, and reuses spare for the next ones.
func (in *eventQueue) take(spare []Event) []Event {
	clear(spare)
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events, in.weight = spare[:0], 0
	signal(in.emptied)
	return events
}
