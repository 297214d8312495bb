// Package firing turns the times and the events of schedules into runs, and records each firing, with its run or the
// cause of its skip.
//
// Whoever fires a resource holds its row of schedule, and (resource, fire time) is unique. So any number of schedulers
// and workers give one run.
package firing

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

// maxQueued is the most runs of one resource that firings leave waiting, that an outage makes up for, or that one
// backfill starts.
const maxQueued = 1000

// actor is who starts the runs of schedules.
const actor = "scheduler"

// Service has the operations and the task of this package.
type Service struct {
	Engine    *engine.Engine
	Resources *resource.Store
}

// scheduled is a resource whose schedule a transaction holds.
type scheduled struct {
	*Service
	*models.Resource
	tx    *engine.Tx
	rule  *schedule.Rule
	times schedule.Times
	days  *schedule.Days
	// started are the runs that it has started.
	started []*models.Run
}

// hold locks a resource's schedule. It returns nil if there is none, or if lock says to skip one that is held.
func (s *Service) hold(ctx context.Context, tx *engine.Tx, id, lock string) (h *scheduled, next time.Time, err error) {
	var rows []struct {
		Rule schedule.Rule `bun:"rule,type:jsonb"`
		Next time.Time     `bun:"next_datetime"`
	}
	err = tx.NewSelect().Table("sluice.schedule").Column("rule", "next_datetime").Where("resource_id = ?", id).For(lock).Scan(ctx, &rows)
	if err != nil || len(rows) == 0 {
		return nil, next, err
	}
	h = &scheduled{Service: s, Resource: &models.Resource{ID: id}, tx: tx, rule: &rows[0].Rule}
	if err := tx.NewSelect().Model(h.Resource).WherePK().Scan(ctx); err != nil {
		return nil, next, err
	}
	if h.times, err = h.rule.Times(); err == nil {
		h.days, err = resource.DaysOf(ctx, tx, h.rule)
	}
	return h, rows[0].Next, err
}

// resting returns the firing of a time, skipped if the schedule rests then.
func (h *scheduled) resting(t time.Time) *models.Firing {
	firing := &models.Firing{ResourceID: h.ID, Fired: t}
	if local := t.In(h.times.Zone); h.rule.IsPaused() {
		firing.Skipped, firing.Detail = models.SkipPaused, "the schedule is paused"
	} else if h.days != nil && !h.days.Working(local) {
		firing.Skipped, firing.Detail = models.SkipDayOff, h.days.Explain(local)
	}
	return firing
}

// start notes in a firing its run, or why it has none. Any other failure is returned, and leaves the firing due.
func (h *scheduled) start(ctx context.Context, firing *models.Firing, overlap schedule.Overlap, options resource.RunOptions) error {
	var open []string
	err := h.tx.NewRaw(`select id from sluice.run where resource = ? and end_datetime is null and not dry_run and not cancel_requested order by create_datetime`,
		h.Ref()).Scan(ctx, &open)
	switch {
	case err != nil:
		return err
	case len(open) == 0, overlap == schedule.Replace, overlap == schedule.Queue && len(open) < maxQueued:
	case overlap == schedule.Queue:
		firing.Skipped, firing.Detail = models.SkipOverlap, fmt.Sprintf("%d runs were waiting already", len(open))
		return nil
	default:
		firing.Skipped, firing.Detail = models.SkipOverlap, "the run "+open[0]+" had not ended"
		return nil
	}
	options.Fired = firing.Fired
	refusal, err := h.tx.Try(ctx, func() error {
		run, err := h.Resources.Start(ctx, h.tx, actor, h.Resource, options)
		if err == nil {
			firing.RunID, h.started = run.ID, append(h.started, run)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case refusal == nil && overlap == schedule.Replace:
		return h.cancel(ctx, open)
	case refusal == nil:
		return nil
	case fault.Passing(refusal):
		return fmt.Errorf("start %s: %w", h.Ref(), refusal)
	}
	h.Engine.Log.WarnContext(ctx, "skipped a firing", "resource", h.Ref(), "error", refusal)
	firing.Skipped, firing.Detail = models.SkipRefused, connect.Text(h.Engine.Redact(refusal.Error()))
	return notice.Raise(ctx, h.tx, h.Resource, models.OnFailure, "could not start", firing.Detail)
}

// cancel comes once the run that replaces them is queued, so that nothing is cancelled for one that cannot start.
func (h *scheduled) cancel(ctx context.Context, runs []string) error {
	for _, id := range runs {
		if _, err := h.tx.CancelRun(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (h *scheduled) record(ctx context.Context, firings ...*models.Firing) error {
	if len(firings) == 0 {
		return nil
	}
	_, err := h.tx.NewInsert().Model(&firings).Ignore().Returning("NULL").Exec(ctx)
	return err
}
