// Package firing turns the times and the events of schedules into runs. It records each firing, with its run or the reason why it was skipped.
//
// Whoever fires a resource locks its row in sluice.schedule, and (resource, fire time) is unique. So any number of schedulers and workers
// start one run.
package firing

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

// maxQueued is the most runs of one resource that firings may queue, that are caught up after an outage, or that one backfill starts.
const maxQueued = 1000

// actor is the name under which schedules start their runs.
const actor = "scheduler"

// Service fires, lists and backfills schedules.
type Service struct {
	DB     *bun.DB
	Log    *slog.Logger
	Engine *engine.Engine
	// Redact hides secrets in a text.
	Redact    func(string) string
	Resources *resource.Store
}

// lockedSchedule is a resource whose schedule a transaction has locked.
type lockedSchedule struct {
	*Service
	*models.Resource
	tx    *engine.Tx
	rule  *schedule.Rule
	times schedule.Times
	days  *schedule.Days
	// next is its first fire time that has not been recorded, or zero if there is none.
	next time.Time
	// started are the runs that it has started.
	started []*models.Run
}

// lockOne locks a resource's schedule with the given FOR clause. It returns nil if there is no schedule, or if the clause skips it.
func (s *Service) lockOne(ctx context.Context, tx *engine.Tx, id, lock string) (*lockedSchedule, error) {
	held, err := s.lockAll(ctx, tx, []string{id}, lock)
	if err != nil || len(held) == 0 {
		return nil, err
	}
	return held[0], nil
}

// lockAll is lockOne for several resources. It returns those that it has locked, in the order in which they are due.
func (s *Service) lockAll(ctx context.Context, tx *engine.Tx, ids []string, lock string) (held []*lockedSchedule, err error) {
	var rows []struct {
		ResourceID string
		Rule       schedule.Rule `bun:"rule,type:jsonb"`
		Next       time.Time     `bun:"next_datetime"`
	}
	err = tx.NewSelect().Table("sluice.schedule").Column("resource_id", "rule", "next_datetime").
		Where("resource_id in (?)", bun.List(ids)).Order("next_datetime").For(lock).Scan(ctx, &rows)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	// This is a separate statement, so that it sees the changes of an apply that held the lock.
	var resources []*models.Resource
	if err := tx.NewSelect().Model(&resources).Where("id in (?)", bun.List(ids)).Scan(ctx); err != nil {
		return nil, err
	}
	for _, row := range rows {
		h := &lockedSchedule{Service: s, tx: tx, rule: &row.Rule, next: row.Next}
		h.Resource = resources[slices.IndexFunc(resources, func(r *models.Resource) bool { return r.ID == row.ResourceID })]
		if h.times, err = h.rule.Times(); err != nil {
			return nil, err
		}
		if h.days, err = resource.DaysOf(ctx, tx, h.rule); err != nil {
			return nil, err
		}
		held = append(held, h)
	}
	return held, nil
}

// newFiring returns the firing for a time. It is marked as skipped if the schedule is paused or the day is off.
func (h *lockedSchedule) newFiring(t time.Time) *models.Firing {
	firing := &models.Firing{ResourceID: h.ID, Fired: t}
	if local := t.In(h.times.Zone); h.rule.IsPaused() {
		firing.Skipped, firing.Detail = models.SkipPaused, "the schedule is paused"
	} else if h.days != nil && !h.days.Working(local) {
		firing.Skipped, firing.Detail = models.SkipDayOff, h.days.Explain(local)
	}
	return firing
}

// start starts a firing's run, or notes in the firing why it was skipped. A transient error is returned, and leaves the firing due.
func (h *lockedSchedule) start(ctx context.Context, firing *models.Firing, overlap schedule.Overlap, options resource.RunOptions) error {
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
	case fault.Transient(refusal):
		return fmt.Errorf("start %s: %w", h.Ref(), refusal)
	}
	h.Log.WarnContext(ctx, "skipped a firing", "resource", h.Ref(), "error", refusal)
	firing.Skipped, firing.Detail = models.SkipRefused, connect.Text(h.Redact(refusal.Error()))
	return notice.Raise(ctx, h.tx, h.Resource, models.OnFailure, "could not start", firing.Detail)
}

// cancel cancels the replaced runs. It is called after the new run is queued, so that nothing is cancelled for a run that cannot start.
func (h *lockedSchedule) cancel(ctx context.Context, runs []string) error {
	for _, id := range runs {
		if _, err := h.tx.CancelRun(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func record(ctx context.Context, tx *engine.Tx, firings ...*models.Firing) error {
	if len(firings) == 0 {
		return nil
	}
	_, err := tx.NewInsert().Model(&firings).Ignore().Returning("NULL").Exec(ctx)
	return err
}
