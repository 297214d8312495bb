package firing

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// Backfill asks for the runs of past fire times.
type Backfill struct {
	// From and To are both included. A day stands for all of it, in the schedule's zone.
	From timing.Moment `json:"from" example:"2026-03-01"`
	To   timing.Moment `json:"to,omitempty" doc:"Left out, now."`
	// Force also runs the times that have had a run, or whose runs have been pruned.
	Force  bool              `json:"force,omitempty"`
	DryRun bool              `json:"dry_run,omitempty" doc:"Only list the times."`
	Params map[string]string `json:"params,omitempty"`
}

// Filled is a fire time of a backfill.
type Filled struct {
	Fired time.Time `json:"fired_at"`
	// RunID and Status are left out by a dry run.
	RunID  string           `json:"run_id,omitempty"`
	Status models.RunStatus `json:"status,omitempty"`
	// Earlier is set if the time had a run already, so that none was started.
	Earlier bool `json:"earlier,omitempty"`
}

// Backfill starts a run for each past fire time that has had no run, or a failed one. The runs go one at a time, oldest first. The schedule's
// overlap, paused and after do not apply.
func (s *Service) Backfill(ctx context.Context, actor access.Actor, ref string, b Backfill) (filled []Filled, err error) {
	if err := actor.Require(access.Operator); err != nil {
		return nil, err
	}
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		r, err := s.Resources.Find(ctx, tx, ref)
		if err != nil {
			return err
		}
		h, err := s.lockOne(ctx, tx, r.ID, "update")
		if err != nil {
			return err
		}
		if h == nil || !h.rule.Timed() {
			return fault.Conflict.New("%s has no fire times: its schedule needs cron, every or at", r.Ref())
		}
		if filled, err = h.backfillTimes(ctx, b); err != nil {
			return err
		}
		if err := h.checkBackfill(ctx, filled, b); err != nil || b.DryRun {
			return err
		}
		for i := range filled {
			if err := h.startBackfillRun(ctx, actor, &filled[i], b); err != nil {
				return err
			}
		}
		return actor.Audit(ctx, tx, "schedule.backfill", r.Ref())
	})
	return filled, err
}

// backfillTimes lists the fire times in a backfill's range, and marks those that have had a run.
func (h *lockedSchedule) backfillTimes(ctx context.Context, b Backfill) ([]Filled, error) {
	now := time.Now()
	from, _ := b.From.In(h.times.Zone)
	_, to := b.To.In(h.times.Zone)
	switch unread := b.To != "" && to.IsZero(); {
	case from.IsZero() || unread:
		return nil, fault.Usage.New("a backfill goes from one day or time to another, such as 2026-03-01 or 2026-03-01 09:00")
	case from.After(now):
		return nil, fault.Usage.New("%s has not come yet: a backfill is of past fire times", b.From)
	case !to.IsZero() && from.After(to):
		return nil, fault.Usage.New("the backfill would end before it begins")
	case to.IsZero() || to.After(now):
		to = now
	}
	times := h.times.On(h.days).Between(from, to, maxQueued+1)
	switch {
	case len(times) == 0:
		return nil, fault.Usage.New("%s has no fire time from %s to %s", h.Ref(), from.Format(time.RFC3339), to.In(h.times.Zone).Format(time.RFC3339))
	case len(times) > maxQueued:
		return nil, fault.Usage.New("that is more than %d fire times: backfill up to %s first", maxQueued, times[maxQueued-1].Format(time.RFC3339))
	}
	var done []models.Firing
	// This reads runs and not firings, because a retry and a flow's member have a fire time too, and no firing refers to them.
	err := h.tx.NewRaw(`
		select * from (
			select distinct on (fire_datetime) fire_datetime, id as run_id, status from sluice.run
			where lower(resource) = lower(?) and fire_datetime between ? and ? and not dry_run order by fire_datetime, create_datetime desc) latest
		where status not in ('failed', 'cancelled') and not ?`,
		h.Ref(), from, to, b.Force).Scan(ctx, &done)
	filled := make([]Filled, len(times))
	for i, t := range times {
		filled[i].Fired = t
		if j := slices.IndexFunc(done, func(f models.Firing) bool { return f.Fired.Equal(t) }); j >= 0 {
			filled[i] = Filled{t, done[j].RunID, done[j].Status, true}
		}
	}
	return filled, err
}

// checkBackfill refuses the whole backfill if any of the times that it would run must not be run.
func (h *lockedSchedule) checkBackfill(ctx context.Context, filled []Filled, b Backfill) error {
	var gaps []time.Time
	for _, f := range filled {
		if !f.Earlier {
			gaps = append(gaps, f.Fired)
		}
	}
	if len(gaps) == 0 {
		return nil
	}
	if err := h.Resources.CheckTime(ctx, h.tx, h.Resource, gaps[0]); err != nil || b.Force {
		return err
	}
	// A time in the pruned range is known not to have succeeded if it still has a failed run, or a firing that was skipped.
	var pruned []time.Time
	err := h.tx.NewRaw(`
		select gap from sluice.resource, unnest(?1::timestamptz[]) gap
		where id = ?0 and gap between pruned_from and pruned_to
		except select fire_datetime from sluice.run where lower(resource) = ?2 and not dry_run
		except select fire_datetime from sluice.firing where resource_id = ?0 and skipped is not null
		order by 1`, h.ID, pgdialect.Array(gaps), h.Key).Scan(ctx, &pruned)
	if err != nil || len(pruned) == 0 {
		return err
	}
	return fault.Conflict.New("nothing was started: the history of %s from %s to %s has been pruned, so those times may have had their runs: "+
		"leave them out, or add --force to run every time in the range",
		h.Ref(), pruned[0].In(h.times.Zone).Format(time.RFC3339), pruned[len(pruned)-1].In(h.times.Zone).Format(time.RFC3339))
}

func (h *lockedSchedule) startBackfillRun(ctx context.Context, actor access.Actor, filled *Filled, b Backfill) error {
	if filled.Earlier {
		return nil
	}
	run, err := h.Resources.Start(ctx, h.tx, actor.Name, h.Resource, resource.RunOptions{Trigger: models.Backfill, Fired: filled.Fired, Params: b.Params})
	if err != nil {
		return err
	}
	filled.RunID, filled.Status = run.ID, run.Status
	_, err = h.tx.ExecContext(ctx, `
		insert into sluice.firing (resource_id, fire_datetime, run_id, detail) values (?, ?, ?, ?)
		on conflict (resource_id, fire_datetime) do update set run_id = excluded.run_id, skipped = null, detail = excluded.detail, create_datetime = now()`,
		h.ID, filled.Fired, run.ID, "backfilled by "+actor.Name)
	return err
}
