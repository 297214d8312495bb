package firing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// missedAfter is how late a running scheduler may reach a firing before that counts as missed.
	missedAfter = 30 * time.Second
	// handoverGrace is how long before a scheduler's start the newest firing may lie without counting as missed. A new scheduler may reach
	// that firing before the one that it replaces does.
	handoverGrace = 2 * time.Second
	// maxConcurrentBatches is how many transactions fire resources at once. A firing mostly waits for its round trips and its commit.
	maxConcurrentBatches = 4
	// maxBatch is the most resources that share a transaction. Each takes a savepoint, and PostgreSQL slows down past 64 of those.
	maxBatch = 25
	// batchLockTimeout is how long one resource's wait for a lock may hold up the others of its batch.
	batchLockTimeout = 200 * time.Millisecond
)

// Uptime is the span in which a scheduler has been running.
type Uptime struct{ Since, Now time.Time }

func (w Uptime) missed(t time.Time, newest bool) bool {
	age := w.Now.Sub(t)
	return age > missedAfter || t.Before(w.Since) && (!newest || age > handoverGrace)
}

// FireDue fires the schedules that are due, and returns the runs that it started. A resource that cannot start delays no other.
func (s *Service) FireDue(ctx context.Context, uptime Uptime) (started []*models.Run, err error) {
	var due []dueSchedule
	err = s.DB.NewRaw(`select resource_id, next_datetime from sluice.schedule where next_datetime <= ? order by next_datetime`,
		uptime.Now).Scan(ctx, &due)
	started, fireErr := fireEach(batchesOf(due, uptime.Now), maxConcurrentBatches, func(ids []string) ([]*models.Run, error) {
		return s.fireBatch(ctx, ids, uptime)
	})
	restarted, restartErr := s.restartContinuous(ctx, uptime.Now)
	return append(started, restarted...), errors.Join(err, fireErr, restartErr)
}

// fireEach calls fire for every batch, with up to limit calls at once. A call that fails stops no other.
func fireEach(batches [][]string, limit int, fire func(ids []string) ([]*models.Run, error)) ([]*models.Run, error) {
	runs, failures := make([][]*models.Run, len(batches)), make([]error, len(batches))
	var all errgroup.Group
	all.SetLimit(limit)
	for i, ids := range batches {
		all.Go(func() error {
			runs[i], failures[i] = fire(ids)
			return nil
		})
	}
	_ = all.Wait() // The errors are in failures.
	return slices.Concat(runs...), errors.Join(failures...)
}

// dueSchedule is a resource and the first of its fire times that has not been recorded.
type dueSchedule struct {
	ResourceID string
	Next       time.Time `bun:"next_datetime"`
}

// batchesOf groups the resources that will share a transaction. Batches grow only once there are enough to keep every goroutine busy. A late
// resource has a transaction to itself, because it may have a thousand firings to catch up on.
func batchesOf(due []dueSchedule, now time.Time) (batches [][]string) {
	var onTime []string
	for _, d := range due {
		if now.Sub(d.Next) > missedAfter {
			batches = append(batches, []string{d.ResourceID})
		} else {
			onTime = append(onTime, d.ResourceID)
		}
	}
	return slices.AppendSeq(batches, slices.Chunk(onTime, min(max(1, len(onTime)/(2*maxConcurrentBatches)), maxBatch)))
}

// fireBatch fires some resources together or, if that fails, each by itself.
func (s *Service) fireBatch(ctx context.Context, ids []string, uptime Uptime) ([]*models.Run, error) {
	started, err := s.fire(ctx, ids, uptime)
	if err == nil || len(ids) == 1 || ctx.Err() != nil {
		return started, err
	}
	// Two run at once, because the resource that failed the batch may be waiting for a lock.
	return fireEach(slices.Collect(slices.Chunk(ids, 1)), 2, func(one []string) ([]*models.Run, error) { return s.fire(ctx, one, uptime) })
}

// fire fires, in one transaction, the given resources that are still due. Another scheduler is firing the others, or has fired them.
func (s *Service) fire(ctx context.Context, ids []string, uptime Uptime) (started []*models.Run, err error) {
	err = s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		if len(ids) > 1 {
			if _, err := tx.ExecContext(ctx, `set local lock_timeout = ?`, batchLockTimeout.Milliseconds()); err != nil {
				return err
			}
		}
		held, err := s.lockAll(ctx, tx, ids, "update skip locked")
		held = slices.DeleteFunc(held, func(h *lockedSchedule) bool { return h.next.IsZero() || h.next.After(uptime.Now) })
		if err != nil || len(held) == 0 {
			return err
		}
		recorded, err := advance(ctx, tx, held, uptime.Now)
		if err != nil {
			return err
		}
		var firings []*models.Firing
		for _, h := range held {
			overdue := h.overdue(uptime.Now, recorded)
			if err := h.startOverdue(ctx, overdue, uptime); err != nil {
				return err
			}
			firings, started = append(firings, overdue...), append(started, h.started...)
		}
		return record(ctx, tx, firings...)
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// advance moves each schedule on to its first time after now. It returns the firings that are recorded already among the times
// that it passes. There are some if an apply from a machine whose clock is behind has set a schedule back.
func advance(ctx context.Context, tx *engine.Tx, held []*lockedSchedule, now time.Time) (recorded []models.Firing, err error) {
	moves := make([]schema.QueryAppender, len(held))
	for i, h := range held {
		moves[i] = bun.SafeQuery(`(?, ?::timestamptz, ?::timestamptz)`, h.ID, h.next, bun.NullZero(h.times.Next(now)))
	}
	err = tx.NewRaw(`
		with moves (id, first, next) as (values ?),
		moved as (update sluice.schedule set next_datetime = next from moves where resource_id = id)
		select id as resource_id, fire_datetime from moves, lateral (
			select fire_datetime from sluice.firing where resource_id = id and fire_datetime >= first offset 0) firing`,
		bun.List(moves)).Scan(ctx, &recorded)
	return recorded, err
}

// startOverdue starts those of the firings that the policies let run, and notes in the others why they are skipped.
func (h *lockedSchedule) startOverdue(ctx context.Context, firings []*models.Firing, uptime Uptime) error {
	wanted := slices.DeleteFunc(slices.Clone(firings), func(f *models.Firing) bool { return f.Skipped != "" })
	overlap := h.rule.Overlap
	for i, firing := range wanted {
		newest := i == len(wanted)-1
		switch missed := uptime.missed(firing.Fired, newest); {
		case missed && h.rule.Missed == schedule.All:
			overlap, firing.Detail = schedule.Queue, "made up for" // Otherwise all but the first would be skipped as overlaps.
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
	return h.notifyMissed(ctx, firings)
}

// overdue lists the due firings that have not been recorded. After a very long outage, one firing stands for all the earliest times.
func (h *lockedSchedule) overdue(now time.Time, recorded []models.Firing) (firings []*models.Firing) {
	first := h.next
	times := h.times.Latest(first, now, maxQueued)
	if len(times) > 0 && times[0].After(first) {
		early := h.newFiring(first)
		if early.Skipped != models.SkipPaused {
			early.Skipped = models.SkipMissed
		}
		early.Detail = "and all others before " + times[0].Format(time.RFC3339)
		firings = append(firings, early)
	}
	for _, t := range times {
		if !slices.ContainsFunc(recorded, func(f models.Firing) bool { return f.ResourceID == h.ID && f.Fired.Equal(t) }) {
			firings = append(firings, h.newFiring(t))
		}
	}
	return firings
}

func (h *lockedSchedule) notifyMissed(ctx context.Context, firings []*models.Firing) error {
	missed := slices.DeleteFunc(slices.Clone(firings), func(f *models.Firing) bool { return f.Skipped != models.SkipMissed })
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

// restartDelay is how long a continuous resource waits after a failed or cancelled run, unless the resource is changed.
const restartDelay = time.Minute

// restartContinuous starts a run of each continuous resource that has none.
func (s *Service) restartContinuous(ctx context.Context, now time.Time) (started []*models.Run, err error) {
	var idle []string
	err = s.DB.NewRaw(`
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
