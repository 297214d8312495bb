package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/worker"
)

// Gate is one attempt's use of a rate limit.
type Gate interface {
	// Call makes a call once the limit admits it, as worker.Task's Limited describes.
	Call(ctx context.Context, timeout time.Duration, call func(context.Context) error) error
	Close(ctx context.Context)
}

// gates are those that an attempt has opened, by name.
type gates struct {
	mu   sync.Mutex
	open map[string]Gate
}

func (a *attempt) Limited(ctx context.Context, limit string, timeout time.Duration, call func(context.Context) error) error {
	if timeout <= 0 {
		return worker.Permanent(errors.New("a limited call needs a time-out above zero"))
	}
	gate, err := a.gate(ctx, limit)
	if err != nil {
		return err
	}
	snooze := a.outsideWindow(ctx)
	if snooze != nil {
		return snooze
	}
	err = a.waitOn(ctx, "limit/"+limit, func() error {
		return gate.Call(ctx, timeout, func(ctx context.Context) error {
			if snooze = a.outsideWindow(ctx); snooze != nil {
				return nil //nolint:nilerr // from here, a snooze would pause the whole limit
			}
			return call(ctx)
		})
	})
	return cmp.Or(snooze, err)
}

func (a *attempt) gate(ctx context.Context, limit string) (Gate, error) {
	a.gates.mu.Lock()
	defer a.gates.mu.Unlock()
	if gate := a.gates.open[limit]; gate != nil {
		return gate, nil
	}
	gate, err := a.runner.OpenGate(ctx, limit)
	if err != nil {
		return nil, err
	}
	if a.gates.open == nil {
		a.gates.open = map[string]Gate{}
	}
	a.gates.open[limit] = gate
	return gate, nil
}

func (g *gates) close(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, gate := range g.open {
		gate.Close(ctx)
	}
}
