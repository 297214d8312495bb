package firing

import (
	"cmp"
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

// maxUpcoming is the most fire times that Next returns.
const maxUpcoming = 100_000

// Outlook is a schedule, and when it will fire.
type Outlook struct {
	Resource string         `json:"resource"`
	Schedule *schedule.Rule `json:"schedule"`
	// Times are in the schedule's zone. They are given for a schedule that is paused too.
	Times    []time.Time `json:"times" nullable:"false"`
	Warnings []string    `json:"warnings,omitempty"`
}

// Next returns count of a resource's fire times after from, which defaults to now.
func (s *Service) Next(ctx context.Context, actor access.Actor, ref string, from timing.Moment, count int) (*Outlook, error) {
	if count < 1 || count > maxUpcoming {
		return nil, fault.Usage.New("the count must be from 1 to %d", maxUpcoming)
	}
	r, err := s.Resources.Get(ctx, actor, ref)
	if err != nil {
		return nil, err
	}
	return outlookOf(ctx, s.DB, r, from, count)
}

func scheduleOf(r *models.Resource) (*schedule.Rule, error) {
	runnable, err := resource.RunnableOf(r)
	if err == nil && runnable.Schedule == nil {
		err = fault.Conflict.New("%s has no schedule", r.Ref())
	}
	return runnable.Schedule, err
}

func outlookOf(ctx context.Context, db bun.IDB, r *models.Resource, from timing.Moment, count int) (*Outlook, error) {
	rule, err := scheduleOf(r)
	if err != nil {
		return nil, err
	}
	times, err := rule.Times()
	if err != nil {
		return nil, err
	}
	days, err := resource.DaysOf(ctx, db, rule)
	if err != nil {
		return nil, err
	}
	after, _ := from.In(times.Zone)
	after = cmp.Or(after, time.Now())
	coming := times.On(days).Coming(after, count)
	warnings := days.Unpublished(after, coming...)
	if err := rule.Cron.CheckDialect(); err != nil {
		warnings = append(warnings, "it fires at the times shown, but cannot be applied again: "+err.Error())
	}
	return &Outlook{r.Ref(), rule, coming, warnings}, nil
}

// Overview is a schedule, its next fire time and its last firing.
type Overview struct {
	*Outlook
	Last *models.Firing `json:"last,omitempty"`

	key string
}

// Cursor returns the position from which a list continues after this schedule.
func (o Overview) Cursor() string { return o.key }

// Schedules lists the resources that have a schedule, by kind and name.
func (s *Service) Schedules(ctx context.Context, actor access.Actor, page paging.Request) ([]Overview, error) {
	resources, err := s.Resources.List(ctx, actor, resource.Filter{Scheduled: true, Request: page})
	if err != nil {
		return nil, err
	}
	all := make([]Overview, len(resources))
	for i, r := range resources {
		all[i].key = r.Key
		if all[i].Outlook, err = outlookOf(ctx, s.DB, r, "", 1); err != nil {
			return nil, err
		}
		last, err := s.firingsOf(ctx, r, paging.Request{Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(last) > 0 {
			all[i].Last = &last[0]
		}
	}
	return all, nil
}

// Firings lists a resource's past firings, the newest first.
func (s *Service) Firings(ctx context.Context, actor access.Actor, ref string, page paging.Request) ([]models.Firing, error) {
	r, err := s.Resources.Get(ctx, actor, ref)
	if err != nil {
		return nil, err
	}
	return s.firingsOf(ctx, r, page)
}

func (s *Service) firingsOf(ctx context.Context, r *models.Resource, page paging.Request) ([]models.Firing, error) {
	firings := []models.Firing{}
	query := s.DB.NewSelect().Model(&firings).ColumnExpr("?TableColumns, (select status from sluice.run where id = run_id)").Where("resource_id = ?", r.ID)
	err := page.NewestBy(query, "fire_datetime", "resource_id").Scan(ctx)
	if rule, _ := scheduleOf(r); rule != nil && err == nil { // firings outlast a schedule that is removed
		var location *time.Location
		location, err = rule.Timezone.Load()
		for i := 0; err == nil && i < len(firings); i++ {
			firings[i].Fired = firings[i].Fired.In(location)
		}
	}
	return firings, err
}

// Skipped is the condition that a schedule's last firing was missed or could not start. Its subject is kind/name.
const Skipped overview.ConditionKind = "skipped_firing"

// Troubles returns what the overview says about schedules.
func Troubles() overview.Troubles {
	return overview.Troubles{Conditions: []overview.ConditionQuery{
		{Kind: Skipped, SQL: `
		select lower(kind) || '/' || name as subject, 1 as count, coalesce(detail, skipped) as detail
		from sluice.schedule join sluice.resource on id = resource_id, lateral (
			select * from sluice.firing where firing.resource_id = resource.id order by fire_datetime desc limit 1) firing
		where skipped in ('refused', 'missed') and rule -> 'paused' is null and not exists (
			select from sluice.run where lower(run.resource) = lower(kind || '/' || name) and run.create_datetime >= firing.create_datetime and not dry_run)
		order by key`},
	}}
}
