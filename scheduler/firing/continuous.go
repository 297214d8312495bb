package firing

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

// restartDelay is how long a continuous resource waits after a failed or cancelled run, unless the resource is changed.
const restartDelay = time.Minute

// restartContinuous starts a run of each continuous resource that has none.
func (s *Service) restartContinuous(ctx context.Context, now time.Time) (started []*models.Run, err error) {
	var idle []string
	err = s.Engine.DB.NewRaw(`
		select resource_id from sluice.schedule join sluice.resource on id = resource_id
		where rule @> '{"continuous": true}' and not rule @> '{"paused": true}'
			and not exists (select from sluice.run where resource = lower(kind) || '/' || name and end_datetime is null)
			and not exists (
				select from (select * from sluice.run where lower(resource) = key order by create_datetime desc limit 1) last
				where status in ('failed', 'cancelled') and resource_version = version and end_datetime > ?)`,
		now.Add(-restartDelay)).Scan(ctx, &idle)
	for _, id := range idle {
		var h *lockedSchedule
		failure := s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) (err error) {
			if h, err = s.lockOne(ctx, tx, id, "update skip locked"); err != nil || h == nil || !h.rule.Continuous || h.rule.IsPaused() {
				return err
			}
			firing := &models.Firing{ResourceID: id, Fired: now.Truncate(time.Microsecond)}
			if err := h.start(ctx, firing, schedule.SkipOverlap, resource.RunOptions{Trigger: models.Scheduled}); err != nil || firing.RunID == "" {
				return err
			}
			return record(ctx, h.tx, firing)
		})
		if err = errors.Join(err, failure); failure == nil && h != nil {
			started = append(started, h.started...)
		}
	}
	return started, err
}
