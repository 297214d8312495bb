package pipeline

import (
	"context"
	"sync"
)

// What an event weighs beside its values, and each of those beside its bytes.
const eventWeight, valueWeight = 160, 24

// inbox holds the events that have come while the last were written. So the busier the source, the larger the batches.
type inbox struct {
	mu     sync.Mutex
	events []Event
	weight int
	// filled and emptied each hold a signal.
	filled, emptied chan struct{}
}

func newInbox() *inbox {
	return &inbox{filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// put waits while it is full.
func (in *inbox) put(ctx context.Context, e Event) error {
	in.mu.Lock()
	in.events = append(in.events, e)
	in.weight += eventWeight + size(e.Old) + size(e.New) + valueWeight*(len(e.Old)+len(e.New))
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

// take swaps the events for a slice that is done with.
func (in *inbox) take(spare []Event) []Event {
	clear(spare)
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events, in.weight = spare[:0], 0
	signal(in.emptied)
	return events
}
