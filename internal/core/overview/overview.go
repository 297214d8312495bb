// Package overview answers an operator's first questions: is it healthy, what failed, and how much is going on.
package overview

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

const (
	maxTroubles = 8
	maxComing   = 5
	// troubleRetention is how long a trouble is shown, if no later run is expected to resolve it.
	troubleRetention = 7 * 24 * time.Hour
	pingTimeout      = time.Second
	// Failing tasks are looked for among the newest of their status, so that a flood of them does not slow the page.
	maxFailuresScanned = 1000
)

// Service has the operations of this package.
type Service struct {
	DB    *bun.DB
	Redis connect.Redis
	Runs  *runs.Service
	// Troubles are those of the features.
	Troubles []Troubles

	cache activityCache
}

// Overview is the state of the whole installation.
type Overview struct {
	RedisUp    bool         `json:"redis_up"`
	Workers    int          `json:"workers"`
	Schedulers int          `json:"schedulers"`
	Schedules  int          `json:"schedules"`
	Queues     []runs.Queue `json:"queues"`
	// Troubles are the runs that wait for approval, and those that failed or are partial and are unresolved.
	Troubles []*runs.Report `json:"troubles"`
	// MoreTroubles counts those that Troubles has no room for.
	MoreTroubles int `json:"more_troubles"`
	// Conditions are the problems that the features and the scheduler report.
	Conditions []Condition `json:"conditions"`
	// RejectedRows counts all the rejected rows of files, also those that are too old to be a condition.
	RejectedRows int64 `json:"rejected_rows"`
	// Failing are the tasks that belong to no trouble. For each type, they are the newest task that waits for a retry, and the newest that
	// failed outside any run and has not been retried.
	Failing []models.Task `json:"failing"`
	// Coming are the next firings.
	Coming []Coming `json:"coming"`
}

// Coming is when a resource next fires.
type Coming struct {
	Resource string    `bun:"resource" json:"resource"`
	At       time.Time `bun:"next_datetime" json:"at"`
}

// Overview returns the current state of the installation.
func (s *Service) Overview(ctx context.Context, actor access.Actor) (*Overview, error) {
	queues, err := s.Runs.Queues(ctx, actor)
	if err != nil {
		return nil, err
	}
	pinging, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	o := &Overview{Queues: queues, RedisUp: connect.PingRedis(pinging, s.Redis) == nil}
	var queries []ConditionQuery
	var rejected string
	for _, t := range s.Troubles {
		queries, rejected = append(queries, t.Conditions...), rejected+optionalSQL(" + ", t.RejectedRows)
	}
	err = s.DB.NewRaw(`
		select count(*) filter (where role = ?), count(*) filter (where role = ?),
			(select count(*) from sluice.schedule where (next_datetime is not null or rule @> '{"continuous": true}') and rule -> 'paused' is null),
			0`+rejected+`
		from sluice.process where lease_datetime > now()`, models.WorkerRole, models.SchedulerRole).Scan(ctx, &o.Workers, &o.Schedulers, &o.Schedules, &o.RejectedRows)
	if err != nil {
		return nil, err
	}
	if o.Coming, err = coming(ctx, s.DB); err != nil {
		return nil, err
	}
	if o.Conditions, err = conditions(ctx, s.DB, queries); err != nil {
		return nil, err
	}
	if o.Troubles, o.MoreTroubles, err = s.troubles(ctx, actor); err != nil {
		return nil, err
	}
	o.Failing, err = s.failing(ctx)
	return o, err
}

// coming returns the next firings, without those that a pause or a calendar will skip.
func coming(ctx context.Context, db bun.IDB) ([]Coming, error) {
	var due []struct {
		Coming
		Rule schedule.Rule `bun:"rule,type:jsonb"`
	}
	err := db.NewRaw(`
		select lower(kind) || '/' || name as resource, next_datetime, rule from sluice.schedule join sluice.resource on id = resource_id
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

// NeedsALook reports whether any problem is unresolved.
func (o *Overview) NeedsALook() bool { return len(o.Conditions)+len(o.Troubles)+len(o.Failing) > 0 }

// Waiting is the number of tasks that have not started.
func (o *Overview) Waiting() (tasks int) {
	for _, queue := range o.Queues {
		tasks += queue.Waiting
	}
	return tasks
}
