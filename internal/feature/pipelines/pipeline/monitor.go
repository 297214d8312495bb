package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/uptrace/bun/dialect/pgdialect"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

const (
	monitorInterval = 30 * time.Second
	// monitorTimeout is for one source, and monitorParallel is how many are asked at a time.
	monitorTimeout  = 15 * time.Second
	monitorParallel = 4
	// A slot causes a warning once it retains this much WAL, with and without a schedule that reads it.
	scheduledWALBytes, unscheduledWALBytes = 1 << 30, 16 << 20
)

// Monitor keeps checking what pipelines cost their sources, until ctx ends. It does not depend on their runs, since a pipeline
// that is paused or failing is the one whose slot grows. Workers run it, because they have the sources' secrets.
func (s *Service) Monitor(ctx context.Context) {
	s.Engine.Every(ctx, "check the sources of pipelines", monitorInterval, nil, s.monitorOnce)
}

// monitorOnce checks the sources that no other worker has just checked.
func (s *Service) monitorOnce(ctx context.Context) error {
	var routes []*NamedRoute
	err := s.DB.NewRaw(selectNamedRoutes+` where begun and slot <> '' and coalesce(check_datetime < now() - make_interval(secs => ?), true)`,
		monitorInterval.Seconds()/2).Scan(ctx, &routes)
	if err != nil {
		return err
	}
	var all errgroup.Group
	all.SetLimit(monitorParallel)
	failures := make([]error, len(routes))
	for i, route := range routes {
		all.Go(func() error {
			failures[i] = wrap("pipeline/"+route.Name, s.monitorRoute(ctx, route))
			return nil
		})
	}
	return errors.Join(all.Wait(), errors.Join(failures...))
}

func (s *Service) monitorRoute(ctx context.Context, e *NamedRoute) error {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	source, err := s.openSource(ctx, e.Route)
	if err != nil {
		return err
	}
	defer source.Close(ctx)
	cost, err := costOf(ctx, source)
	if err != nil {
		return err
	}
	return errors.Join(s.recordCost(ctx, e, cost), protect(ctx, source))
}

// protect unsubscribes from the tables whose owner's writes fail because of the subscription.
func protect(ctx context.Context, source Source) error {
	if publisher, ok := source.(Publisher); ok {
		return wrap("the source", publisher.Protect(ctx))
	}
	return nil
}

// Cost is the burden and the risks of following a source's log.
type Cost struct {
	// Retained is how many bytes of log it keeps for the pipeline.
	Retained int64
	// Warnings are those of a Warner.
	Warnings []string
}

func costOf(ctx context.Context, source Source) (cost Cost, err error) {
	cost.Retained, err = source.Retained(ctx)
	if warner, ok := source.(Warner); ok && err == nil {
		cost.Warnings, err = warner.Warnings(ctx)
	}
	return cost, wrap("the source", err)
}

// Holding says how much WAL the route's slot holds back.
func (e *NamedRoute) Holding(retained int64) string {
	return "the slot " + e.Slot + " holds back " + humanize.Bytes(uint64(max(0, retained))) + " of WAL"
}

// walLimit returns the bytes of retained WAL from which the route's slot causes a warning.
func (e *NamedRoute) walLimit() int64 {
	if !e.Retired && e.Spec.Schedule != nil && !e.Spec.Schedule.IsPaused() {
		return scheduledWALBytes
	}
	return unscheduledWALBytes
}

// Warnings returns a sentence, with its remedy, for each thing about a cost that needs a look.
func (e *NamedRoute) Warnings(cost Cost) []string {
	warnings := slices.Clone(cost.Warnings)
	switch {
	case e.Retired && cost.Retained > 0:
		return append(warnings, e.Holding(cost.Retained)+", and is used no more: a worker drops it")
	case cost.Retained >= e.walLimit():
		return append(warnings, e.Holding(cost.Retained)+": run the pipeline, or delete it")
	}
	return warnings
}

// recordCost stores a cost for the metrics and the status, and tells the pipeline's channels of a warning that is new.
func (s *Service) recordCost(ctx context.Context, e *NamedRoute, cost Cost) error {
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		var found []struct {
			Notified bool     `bun:"retained_notified"`
			Warnings []string `bun:"warnings,array"`
		}
		err := tx.NewRaw(`select retained_notified, warnings from sluice.pipeline where id = ? for no key update`, e.ID).Scan(ctx, &found)
		if err != nil || len(found) == 0 {
			return err
		}
		was, over := found[0], cost.Retained >= e.walLimit()
		// The slot has to shrink to half of the limit before it is told of again, so that one near the limit is told of once.
		_, err = tx.ExecContext(ctx, `
			update sluice.pipeline set retained_bytes = ?, retained_notified = ?, warnings = coalesce(?::text[], '{}'), check_datetime = now() where id = ?`,
			cost.Retained, over || was.Notified && cost.Retained >= e.walLimit()/2, pgdialect.Array(cost.Warnings), e.ID)
		var title string
		switch {
		case err != nil:
			return err
		case over && !was.Notified:
			title = "holds back its source's WAL"
		case len(cost.Warnings) > 0 && !slices.Equal(cost.Warnings, was.Warnings):
			title = "may lose its source's log"
		default:
			return nil
		}
		r := &models.Resource{ID: e.ResourceID}
		if err := tx.NewSelect().Model(r).WherePK().Scan(ctx); err != nil {
			return err
		}
		return notice.Tell(ctx, tx, r, models.OnFailure, title, strings.Join(e.Warnings(cost), "; "))
	})
}
