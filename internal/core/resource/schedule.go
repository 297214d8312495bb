package resource

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/installation"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
	"github.com/sluice/sluice/worker/engine"
)

const maxFireTimesShown = 3

// DaysOf returns a rule's calendar, or nil if it has none.
func DaysOf(ctx context.Context, db bun.IDB, rule *schedule.Rule) (*schedule.Days, error) {
	if rule.Calendar == "" {
		return nil, nil
	}
	calendar, err := Load[schedule.Calendar](ctx, db, schedule.CalendarKind, rule.Calendar)
	if err != nil {
		return nil, err
	}
	return calendar.Index(rule.Calendar), nil
}

// compareSchedule compares the document's schedule with the stored one, before that is replaced. It keeps a pause that an operator
// set.
func (d *document) compareSchedule(ctx context.Context, tx bun.IDB) error {
	rule := d.bound.runnable().Schedule
	if rule == nil {
		return nil
	}
	var stored struct {
		Rule     schedule.Rule `bun:"rule,type:jsonb"`
		PausedBy string
	}
	err := tx.NewRaw(`select spec -> 'schedule' as rule, paused_by from sluice.resource left join sluice.schedule on resource_id = id where key = ?`,
		d.key()).Scan(ctx, &stored)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	d.timesChanged = !rule.SameTimes(stored.Rule) || !strings.EqualFold(rule.Calendar, stored.Rule.Calendar)
	if rule.Paused == nil && stored.PausedBy != "" {
		rule.Paused = new(true)
		d.checker.Warn("it stays paused, as %s left it: `sluice resume %s` ends that", stored.PausedBy, d.key())
	} else if !rule.IsPaused() {
		rule.Paused = nil
	}
	return nil
}

// verifySchedule returns the coming fire times. A schedule that has ended may be applied again unchanged, so that a folder of files
// keeps working.
func (d *document) verifySchedule(ctx context.Context, tx bun.IDB) ([]time.Time, error) {
	rule, now := d.bound.runnable().Schedule, time.Now()
	if rule == nil {
		return nil, nil
	}
	times, err := rule.Times()
	if err != nil {
		return nil, err
	}
	days, err := DaysOf(ctx, tx, rule)
	if err != nil {
		return nil, err
	}
	next := times.On(days).Coming(now, maxFireTimesShown)
	d.checker.warnings = append(d.checker.warnings, days.Unpublished(now, next...)...)
	_, end := rule.End.In(times.Zone)
	field, cause := "", "none of its times lies between its start and its end"
	switch at, _ := rule.At.In(times.Zone); {
	case len(next) > 0 && rule.IsPaused():
		return nil, nil
	case len(next) > 0:
		return next, nil
	case !end.IsZero() && end.Before(now):
		field, cause = "end", "its end has passed"
	case !rule.Timed():
		return nil, nil
	case !at.IsZero() && !at.After(now):
		field, cause = "at", "that time has passed"
	case !times.Next(now).IsZero():
		field, cause = "calendar", "none of its times is on a working day"
	}
	if d.timesChanged {
		d.checker.Problem(join("schedule", field), "it would never fire: %s", cause)
	} else {
		d.checker.Warn("it fires no more: %s", cause)
	}
	return nil, nil
}

// reschedule stores a resource's rule for the scheduler. If the times are unchanged it keeps the next fire time, so that applying a
// file again does not lose an overdue firing. Firings that a pause skipped are not caught up.
func reschedule(ctx context.Context, tx *engine.Tx, resource *models.Resource, rule *schedule.Rule) error {
	if rule == nil {
		_, err := tx.ExecContext(ctx, `delete from sluice.schedule where resource_id = ?0; delete from sluice.completion where follower_id = ?0`, resource.ID)
		return err
	}
	times, err := rule.Times()
	if err != nil {
		return err
	}
	var stored struct {
		Rule schedule.Rule `bun:"rule,type:jsonb"`
	}
	err = tx.NewRaw(`select rule from sluice.schedule where resource_id = ? for update`, resource.ID).Scan(ctx, &stored)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	resumed := stored.Rule.IsPaused() && !rule.IsPaused()
	_, err = tx.ExecContext(ctx, `
		insert into sluice.schedule (resource_id, rule, next_datetime) values (?0, ?1, ?2)
		on conflict (resource_id) do update set rule = excluded.rule,
			next_datetime = case when ?3 then schedule.next_datetime else excluded.next_datetime end,
			paused_by = case when ?4 then schedule.paused_by end`,
		resource.ID, rule, bun.NullZero(times.Next(time.Now())), rule.SameTimes(stored.Rule) && !resumed, rule.IsPaused())
	return err
}

// Pause keeps a resource's schedule from starting runs. Those under way go on, and it can still be run by hand.
func (s *Store) Pause(ctx context.Context, actor access.Actor, ref string) (Changed, error) {
	return s.setPaused(ctx, actor, ref, "schedule.pause", new(true))
}

// Resume ends a pause.
func (s *Store) Resume(ctx context.Context, actor access.Actor, ref string) (Changed, error) {
	return s.setPaused(ctx, actor, ref, "schedule.resume", nil)
}

// setPaused needs only the operator role, even for a kind that only admins may write.
func (s *Store) setPaused(ctx context.Context, actor access.Actor, ref, action string, paused *bool) (changed Changed, err error) {
	if err := actor.Require(access.Operator); err != nil {
		return changed, err
	}
	err = s.change(ctx, func(ctx context.Context, tx *engine.Tx) error {
		resource, err := s.Find(ctx, tx, ref)
		if err != nil {
			return err
		}
		b, err := s.bind(resource)
		if err != nil {
			return err
		}
		rule := b.runnable().Schedule
		if rule == nil {
			return fault.Conflict.New("%s has no schedule", resource.Ref())
		}
		rule.Paused = paused
		if changed, err = save(ctx, tx, actor, action, resource, b); err != nil {
			return err
		}
		if paused != nil {
			_, err = tx.ExecContext(ctx, `update sluice.schedule set paused_by = coalesce(paused_by, ?) where resource_id = ?`, actor.Name, resource.ID)
			return err
		}
		doc := &document{bound: b, checker: &Checker{}}
		changed.Next, err = doc.verifySchedule(ctx, tx)
		changed.Warnings = doc.checker.warnings
		return err
	})
	return changed, err
}

// resolveTimezone gives the document's schedule a zone if it names none, so that every scheduler agrees on its times. A
// schedule that has named none before keeps the zone that it has, whoever applies it. Any other gets the default.
//
// It reports whether the zone is one that the author chose. Naming the zone that a schedule has already is no choice,
// since that is what applying the output of `get` does.
func (s *Store) resolveTimezone(ctx context.Context, tx bun.IDB, d *document) (named bool, err error) {
	rule := d.bound.runnable().Schedule
	if rule == nil {
		return false, nil
	}
	var stored zone.Name
	err = tx.NewRaw(`select rule ->> 'timezone', timezone_named from sluice.schedule join sluice.resource on id = resource_id where key = ?`,
		d.key()).Scan(ctx, &stored, &named)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return false, err
	case rule.Timezone != "":
		return named || rule.Timezone != stored, nil
	case stored != "" && !named:
		rule.Timezone = stored
		return false, nil
	}
	rule.Timezone, err = installation.Timezone(ctx, tx, s.Timezone)
	return false, err
}

func markTimezoneNamed(ctx context.Context, tx bun.IDB, key string, named bool) error {
	_, err := tx.ExecContext(ctx, `
		update sluice.schedule set timezone_named = ?1 from sluice.resource where id = resource_id and key = ?0 and timezone_named <> ?1`, key, named)
	return err
}
