package firing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// A firing is missed if a scheduler that was running gets to it later than this.
	tolerance = 30 * time.Second
	// A scheduler that has just started may find the newest firing before the one that was running does.
	handover = 2 * time.Second
	// firedAtOnce is how many resources are fired together. A firing spends most of its time waiting for its round trips and its commit.
	firedAtOnce = 4
)

// Watch is the span in which a scheduler has been running.
type Watch struct{ Since, Now time.Time }

func (w Watch) missed(t time.Time, newest bool) bool {
	age := w.Now.Sub(t)
	return age > tolerance || t.Before(w.Since) && (!newest || age > handover)
}

// FireDue fires what is due, and returns the runs that it started. A resource that cannot start holds up no other.
func (s *Service) FireDue(ctx context.Context, watch Watch) (started []*models.Run, err error) {
	var due []string
	err = s.Engine.DB.NewRaw(`select resource_id from sluice.schedule where next_datetime <= ? order by next_datetime`, watch.Now).Scan(ctx, &due)
	runs, failures := make([][]*models.Run, len(due)), make([]error, len(due))
	var all errgroup.Group
	all.SetLimit(firedAtOnce)
	for i, id := range due {
		all.Go(func() error {
			runs[i], failures[i] = s.fireOne(ctx, id, watch)
			return nil
		})
	}
	_ = all.Wait() // none fails
	restarted, failure := s.restart(ctx, watch.Now)
	return append(slices.Concat(runs...), restarted...), errors.Join(err, errors.Join(failures...), failure)
}

// fireOne fires one resource in a transaction of its own, if it is still due.
func (s *Service) fireOne(ctx context.Context, id string, watch Watch) ([]*models.Run, error) {
	var h *scheduled
	err := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
		var first time.Time
		if h, first, err = s.hold(ctx, tx, id, "update skip locked"); err != nil || h == nil || first.IsZero() || first.After(watch.Now) {
			return err // without one, another scheduler has it, or has had it
		}
		return h.fireFrom(ctx, first, watch)
	})
	if err != nil || h == nil {
		return nil, err
	}
	return h.started, nil
}

// fireFrom records all the firings from first on, and starts those that the policies let run.
func (h *scheduled) fireFrom(ctx context.Context, first time.Time, watch Watch) error {
	_, err := h.tx.ExecContext(ctx, `update sluice.schedule set next_datetime = ? where resource_id = ?`, bun.NullZero(h.times.Next(watch.Now)), h.ID)
	if err != nil {
		return err
	}
	firings, err := h.overdue(ctx, first, watch.Now)
	if err != nil {
		return err
	}
	wanted := slices.DeleteFunc(slices.Clone(firings), func(f *models.Firing) bool { return f.Skipped != "" })
	overlap := h.rule.Overlap
	for i, firing := range wanted {
		newest := i == len(wanted)-1
		switch missed := watch.missed(firing.Fired, newest); {
		case missed && h.rule.Missed == schedule.All:
			overlap, firing.Detail = schedule.Queue, "made up for" // or all but the first would overlap it
		case missed && (!newest || h.rule.Missed == schedule.SkipMissed):
			firing.Skipped, firing.Detail = models.SkipMissed, "no scheduler saw it in time"
			continue
		case missed:
			firing.Detail = "made up for"
		}
		if err := h.startIfMet(ctx, firing, overlap, nil, resource.RunOptions{Trigger: models.Scheduled}); err != nil {
			return err
		}
	}
	if err := h.record(ctx, firings...); err != nil {
		return err
	}
	return h.tellMissed(ctx, firings)
}

// overdue lists the firings that have not been recorded. Of a very long outage, one stands for the early part.
func (h *scheduled) overdue(ctx context.Context, first, now time.Time) (firings []*models.Firing, err error) {
	times := h.times.Latest(first, now, maxQueued)
	if len(times) > 0 && times[0].After(first) {
		early := h.resting(first)
		if early.Skipped != models.SkipPaused {
			early.Skipped = models.SkipMissed
		}
		early.Detail = "and all others before " + times[0].Format(time.RFC3339)
		firings = append(firings, early)
	}
	var recorded []time.Time // an apply from a machine whose clock is behind has set the schedule back
	err = h.tx.NewRaw(`select fire_datetime from sluice.firing where resource_id = ? and fire_datetime >= ?`, h.ID, first).Scan(ctx, &recorded)
	for _, t := range times {
		if !slices.ContainsFunc(recorded, t.Equal) {
			firings = append(firings, h.resting(t))
		}
	}
	return firings, err
}

func (h *scheduled) tellMissed(ctx context.Context, firings []*models.Firing) error {
	missed := slices.DeleteFunc(firings, func(f *models.Firing) bool { return f.Skipped != models.SkipMissed })
	if len(missed) == 0 {
		return notice.Clear(ctx, h.tx, h.Resource, models.OnMissed)
	}
	format := func(f *models.Firing) string { return f.Fired.In(h.times.Zone).Format(time.RFC3339) }
	detail := "No scheduler saw the firing of " + format(missed[0]) + " in time."
	if len(missed) > 1 {
		detail = fmt.Sprintf("No scheduler saw the firings from %s to %s in time.", format(missed[0]), format(missed[len(missed)-1]))
	}
	return notice.Raise(ctx, h.tx, h.Resource, models.OnMissed, "missed its schedule", detail+" `sluice backfill` runs what was missed.")
}
