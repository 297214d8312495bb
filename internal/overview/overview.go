// Package overview answers an operator's first questions: is it healthy, what failed, and how much is going on.
package overview

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/schedule"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/models"
)

const (
	maxTroubles = 8
	maxComing   = 5
	// A run that went wrong stays in view this long, unless a later one of its resource has put it right.
	troubleLasts = 7 * 24 * time.Hour
	pingTimeout  = time.Second
	// Failing tasks are looked for among the newest of their status, so that a flood of them does not slow the page.
	maxFailures = 1000
)

// Service has the operations of this package.
type Service struct {
	Work *work.Service

	cache activityCache
}

// Overview is the state of the whole.
type Overview struct {
	RedisUp    bool         `json:"redis_up"`
	Workers    int          `json:"workers"`
	Schedulers int          `json:"schedulers"`
	Schedules  int          `json:"schedules"`
	Queues     []work.Queue `json:"queues"`
	// Troubles are the runs that wait for approval, and those that failed or are partial and have not been put right.
	Troubles []*work.Report `json:"troubles"`
	// Failing are the tasks that no trouble accounts for: of each type, the newest that waits for a retry, and the newest
	// that failed outside any run and has not been retried.
	Failing []models.Task `json:"failing"`
	// Coming are the next firings.
	Coming []Coming `json:"coming"`
}

// Coming is when a resource next fires.
type Coming struct {
	Resource string    `bun:"resource" json:"resource"`
	At       time.Time `bun:"next_datetime" json:"at"`
}

// Overview returns the state of the whole, now.
func (s *Service) Overview(ctx context.Context, actor access.Actor) (*Overview, error) {
	queues, err := s.Work.Queues(ctx, actor)
	if err != nil {
		return nil, err
	}
	pinging, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	db := s.Work.Engine.DB
	o := &Overview{Queues: queues, RedisUp: connect.PingRedis(pinging, s.Work.Engine.Redis) == nil}
	err = db.NewRaw(`
		select count(*) filter (where role = ?), count(*) filter (where role = ?), (select count(*) from schedule where next_datetime is not null)
		from process where lease_datetime > now()`, models.WorkerRole, models.SchedulerRole).Scan(ctx, &o.Workers, &o.Schedulers, &o.Schedules)
	if err != nil {
		return nil, err
	}
	if o.Coming, err = coming(ctx, db); err != nil {
		return nil, err
	}
	if o.Troubles, err = s.troubles(ctx, actor); err != nil {
		return nil, err
	}
	o.Failing, err = s.failing(ctx)
	return o, err
}

// coming leaves out the firings that a pause or a calendar will skip.
func coming(ctx context.Context, db bun.IDB) ([]Coming, error) {
	var due []struct {
		Coming
		Rule schedule.Rule `bun:"rule,type:jsonb"`
	}
	err := db.NewRaw(`
		select lower(kind) || '/' || name as resource, next_datetime, rule from schedule join resource on id = resource_id
		where next_datetime is not null and rule -> 'paused' is null order by next_datetime limit ?`, 10*maxComing).Scan(ctx, &due)
	all := []Coming{}
	for _, each := range due {
		times, err := each.Rule.Times()
		if err != nil {
			return nil, err
		}
		days, err := resource.DaysOf(ctx, db, &each.Rule)
		if err != nil {
			return nil, err
		}
		if next := times.On(days).Next(each.At.Add(-time.Second)); !next.IsZero() {
			all = append(all, Coming{each.Resource, next})
		}
	}
	slices.SortStableFunc(all, func(a, b Coming) int { return a.At.Compare(b.At) })
	return all[:min(len(all), maxComing)], err
}

func (s *Service) troubles(ctx context.Context, actor access.Actor) ([]*work.Report, error) {
	var troubled []string
	reports := []*work.Report{}
	err := s.Work.Engine.DB.NewRaw(`
		select id from (
			select run.id, create_datetime, true as held from run join (select run_id from selection where state = 'held') held on run_id = run.id
			union all
			select id, create_datetime, false from (
				select distinct on (lower(resource)) * from run where status in ('failed', 'partial') and create_datetime > ?
				order by lower(resource), create_datetime desc) last
			where not exists (
				select from run where lower(resource) = lower(last.resource) and create_datetime > last.create_datetime and status = 'succeeded'
					and not dry_run)
				and not exists (select from resource where lower(kind || '/' || name) = lower(last.resource) and delete_datetime is not null)) troubles
		order by held desc, create_datetime desc limit ?`, time.Now().Add(-troubleLasts), maxTroubles).Scan(ctx, &troubled)
	for _, id := range troubled {
		report, err := s.Work.Report(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, err
}

func (s *Service) failing(ctx context.Context) ([]models.Task, error) {
	db, tasks := s.Work.Engine.DB, []models.Task{}
	// work.Filter.page says why it takes an array, and orders by the status.
	newest := func(status models.Status) *bun.RawQuery {
		return db.NewRaw(`
			select id, type, status, outcome, run_id, retried_as, create_datetime from task
			where status = any (array[?]) order by status desc, create_datetime desc limit ?`, status, maxFailures)
	}
	err := db.NewSelect().Model(&tasks).ExcludeColumn("args", "checkpoint").Where(`id = any (array(
			select distinct on (type, status) id from ((?) union all (?)) newest
			where status = 'ERROR' or outcome = 'failed' and run_id is null and retried_as is null and create_datetime > ?
			order by type, status, create_datetime desc))`, newest(models.Error), newest(models.FinishedButError), time.Now().Add(-troubleLasts)).
		OrderExpr("create_datetime desc").Limit(maxTroubles).Scan(ctx)
	return tasks, err
}

// Waiting is the number of tasks that have not started.
func (o *Overview) Waiting() (tasks int) {
	for _, queue := range o.Queues {
		tasks += queue.Waiting
	}
	return tasks
}
