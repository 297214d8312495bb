// Package scheduler starts runs when their schedules come due. It knows no handler, and is not part of the promised API. Below it, the package
// schedule computes fire times, calendar has the working days, and firing starts and records the runs.
//
// asynq's periodic scheduler supplies only a tick. PostgreSQL holds what is due: each resource's next fire time advances in the transaction
// that starts its run, and (resource, fire time) is unique. So any number of schedulers start one run, and a firing that fell in an outage is
// still due afterwards.
package scheduler

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/scheduler/firing"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// fallbackInterval is how often schedules are checked without a tick. Ticks travel through Redis, which may be down.
	fallbackInterval = 5 * time.Second
	// minPassTimeout leaves time to catch up on the longest outage of one resource, which happens in one transaction.
	minPassTimeout = 30 * time.Second
)

// Scheduler fires the schedules of all resources, and prunes.
type Scheduler struct {
	Engine  *engine.Engine
	Log     *slog.Logger
	Firings *firing.Service
	// Pruner may be nil, to keep all history.
	Pruner *prune.Pruner
	// Now returns the current time. Tests replace it.
	Now func() time.Time
}

// Run fires schedules until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	e, since, tick := s.Engine, s.Now(), engine.NewSignal()
	stopTicks, err := e.StartTicks(tick)
	if err != nil {
		return err
	}
	defer stopTicks()

	s.Log.InfoContext(ctx, "scheduler started")
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { e.AnnounceScheduler(ctx) })
	if s.Pruner != nil {
		loops.Go(func() { e.Every(ctx, "prune", s.Pruner.Period(), nil, s.prune) })
	}
	e.Every(ctx, "fire schedules", fallbackInterval, tick, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, max(e.Lease, minPassTimeout)) // a cut connection may never answer
		defer cancel()
		started, err := s.Firings.FireDue(ctx, firing.Uptime{Since: since, Now: s.Now()})
		for _, run := range started {
			s.Log.InfoContext(ctx, "schedule fired", "resource", run.Resource, "run", run.ID)
		}
		return err
	})
	return nil
}

func (s *Scheduler) prune(ctx context.Context) error {
	deleted, err := s.Pruner.Once(ctx, s.Now())
	for _, what := range slices.Sorted(maps.Keys(deleted)) {
		s.Log.InfoContext(ctx, "pruned "+what, "rows", deleted[what])
	}
	return err
}
