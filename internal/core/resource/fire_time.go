package resource

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
)

// CheckTime refuses a fire time that would take a resource back in time, or any resource that it starts.
func (s *Store) CheckTime(ctx context.Context, tx *engine.Tx, resource *models.Resource, fired time.Time) error {
	var started []*models.Resource
	err := tx.NewSelect().Model(&started).Order("key").Where(`key in (
		with recursive family (key) as (
			select key from sluice.resource where id = ?
			union select unnest(starts) collate "C" from family join sluice.resource using (key))
		table family)`, resource.ID).Scan(ctx)
	for i := 0; err == nil && i < len(started); i++ {
		err = s.checkOwnTime(ctx, tx, started[i], fired)
	}
	return err
}

func (s *Store) checkOwnTime(ctx context.Context, tx *engine.Tx, resource *models.Resource, fired time.Time) error {
	b, err := s.bind(resource)
	if err != nil || b.reached == nil {
		return err
	}
	reached, err := b.reached(ctx, tx, resource)
	if err == nil && fired.Before(reached) {
		err = errBackInTime(resource, fired, reached)
	}
	return err
}

// fireTime returns a run's logical time. If a later run has overtaken a run for the present, as can happen to a member of a long flow,
// it takes the later run's time. A run for a past time is refused instead.
func (b boundSpec) fireTime(ctx context.Context, tx *engine.Tx, resource *models.Resource, options RunOptions) (time.Time, error) {
	if b.reached == nil || options.DryRun {
		return options.Fired, nil
	}
	reached, err := b.reached(ctx, tx, resource)
	if err != nil || !options.Fired.Before(reached) {
		return options.Fired, err
	}
	past := options.Trigger == models.Backfill || options.Trigger == models.Scheduled
	if options.Trigger == models.Member {
		err = tx.NewRaw(`
			with recursive flows as (
				select trigger, cause_id from sluice.run where id = ?
				union all select run.trigger, run.cause_id from flows join sluice.run on run.id = flows.cause_id and flows.trigger = ?)
			select exists (select from flows where trigger in (?, ?))`, options.CauseID, models.Member, models.Backfill, models.Retry).Scan(ctx, &past)
	}
	if err == nil && past {
		err = errBackInTime(resource, options.Fired, reached)
	}
	return reached, err
}

func errBackInTime(resource *models.Resource, fired, reached time.Time) error {
	return fault.Conflict.New("%s has a run for %s, and one for %s would move its members back in time: `sluice run %[1]s` runs it for the present",
		resource.Ref(), reached.In(fired.Location()).Format(time.RFC3339), fired.Format(time.RFC3339))
}
