package limit

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// OpenRate returns a gate on a rate that is part of another resource. Its name must be none that a Limit can have.
func (l *Limiter) OpenRate(name string, rate Rate) *Gate {
	return l.gate(name, rate.Calls, rate.Per.Value())
}

// Admit counts a call that has come in, or refuses it and returns how long to wait.
func (g *Gate) Admit(ctx context.Context) (wait time.Duration, err error) {
	if wait, err = g.try(ctx, &Slot{gate: g, id: models.NewID()}, 0); wait == outageWait {
		return 0, fault.Unavailable.New("limit %s: Redis is down, full or read-only", g.name)
	}
	return wait, err
}
