package audience

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// reached returns the fire time that the members reflect, or will once the runs that have not ended are done. An audience
// that has only onEach keeps no members, so it may run for any time.
func reached(ctx context.Context, tx bun.IDB, r *models.Resource, spec *Spec) (time.Time, error) {
	if len(spec.OnEach) > 0 && len(spec.OnEnter)+len(spec.OnLeave) == 0 {
		return time.Time{}, nil
	}
	var (
		appliedID int64
		open      time.Time
	)
	err := tx.NewRaw(`
		select applied_id, (select max(fire_datetime) from sluice.run where resource = ? and end_datetime is null and not dry_run and not cancel_requested)
		from sluice.audience where resource_id = ?`, r.Ref(), r.ID).Scan(ctx, &appliedID, &open)
	if err != nil {
		return time.Time{}, err
	}
	last, err := loadSelection(ctx, tx, appliedID)
	if err != nil {
		return time.Time{}, err
	}
	return slices.MaxFunc([]time.Time{last.fired(), open}, time.Time.Compare), nil
}

// fired is the selection's fire time, as exact as a run stores it.
func (sel *selection) fired() time.Time { return sel.snapshot.Fired.Truncate(time.Microsecond) }

// goesBack reports whether applying the selection would move the members back in time. Runs are refused for that when they
// start, but a retry's copy does not pass that check, and two runs that start at once do not see each other.
func (s *selector) goesBack() bool {
	return s.snapshot.keepsMembers() && !s.snapshot.DryRun && s.fired().Before(s.last.fired())
}

// resume starts a changed audience anew, which delivers all that is still due with the present steps. It would also
// repeat onEach for the members who have had it, so that is left to the user.
func resume(_ context.Context, _ bun.IDB, r *models.Resource, spec *Spec, tasks []models.Task) (resource.Resumption, error) {
	if len(spec.OnEach) > 0 && slices.ContainsFunc(tasks, func(t models.Task) bool { return t.Type == handlers.AudienceDeliver }) {
		return resource.Resumption{}, fault.Conflict.New(
			"%s has changed since this run began its calls: `sluice run %[1]s` runs it as it is now, with onEach for every match again", r.Ref())
	}
	return resource.Resumption{}, nil
}
