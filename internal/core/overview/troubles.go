package overview

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/models"
)

// Troubles is what a feature tells the overview. Every field is optional.
type Troubles struct {
	Conditions []ConditionQuery
	// Held selects the ids of the runs that wait for approval.
	Held string
	// Watched selects, in lower case, the resources whose last failure is shown however old it is, as for a scheduled resource.
	Watched string
	// Repaired is a condition on a failed or partial run, named run: something other than a later run has resolved it.
	Repaired string
	// Incomplete is a condition on run and on a run named later that succeeded: later has not done all the work of run.
	Incomplete string
	// RejectedRows selects the number of rejected rows that the overview counts.
	RejectedRows string
}

// troubledRuns returns the SQL that finds the runs that wait for approval, and each resource's newest failed or partial run that is
// unresolved. ?0 is the time before which a run is ignored, and ?1 the limit.
func troubledRuns(all []Troubles) string {
	var watched, held, repaired, incomplete string
	for _, t := range all {
		watched += optionalSQL(" union all ", t.Watched)
		held += optionalSQL(" union all ", t.Held)
		repaired += optionalSQL(" or ", t.Repaired)
		incomplete += optionalSQL(" or ", t.Incomplete)
	}
	return `
	with recent as (
		select newest.* from (select distinct lower(resource) as name from sluice.run where status in ('failed', 'partial') and create_datetime > ?0) names,
			lateral (
				select * from sluice.run where lower(resource) = name and status in ('failed', 'partial') and create_datetime > ?0 and not dry_run
					and not ` + retried + ` order by create_datetime desc limit 1) newest),
	-- What is meant to keep running, or to stay in sync, is not forgotten.
	older as (
		select run.* from (
				select lower(kind || '/' || name) from sluice.schedule join sluice.resource on id = resource_id where rule -> 'paused' is null` + watched + `) names (name),
			lateral (
				select * from sluice.run where lower(resource) = name and status in ('succeeded', 'failed', 'partial') and not dry_run
				order by create_datetime desc limit 1) run
		where status <> 'succeeded' and create_datetime <= ?0 and not ` + retried + `)
	select id, count(*) over () as total from (
		select id, create_datetime, true as held from sluice.run where id in (select null` + held + `)
		union all
		select id, create_datetime, false from (select * from recent union all select * from older) run
		where not (` + succeededSince + ` and not (false` + incomplete + `))` + repaired + ` or ` + deleted + `)) troubles
	order by held desc, create_datetime desc limit ?1`
}

// optionalSQL returns a separator and a piece of SQL in parentheses, or "" if the SQL is empty.
func optionalSQL(separator, sql string) string {
	if sql == "" {
		return ""
	}
	return separator + "(" + sql + ")"
}

// Each of these is a condition on a row named run.
const (
	// Every task that failed has been retried to an end. If the retry failed too, the retry is the trouble. A retry that was
	// cancelled may have been retried in turn. The status lets an index skip the run's finished tasks.
	retried = `(run.tasks_failed > 0 and not exists (
		select from sluice.task where run_id = run.id and status = 'FINISHED_BUT_ERROR' and outcome = 'failed' and not exists (
			with recursive copies as (
				select outcome, retried_as from sluice.task copy where copy.id = task.retried_as
				union all select copy.outcome, copy.retried_as from copies join sluice.task copy on copy.id = copies.retried_as)
			select from copies where outcome is not null)))`

	// A later run has done the same work. A retry or a backfill of an earlier time has not, and neither has the retry of only
	// some tasks, or a task that was enqueued with other arguments. The subquery is left open, for Troubles.Incomplete.
	succeededSince = `run.resource not like 'enqueue/%' and exists (
		select from sluice.run later
		where lower(later.resource) = lower(run.resource) and later.create_datetime > run.create_datetime and later.status = 'succeeded'
			and not later.dry_run and (later.fire_datetime > run.fire_datetime or later.fire_datetime = run.fire_datetime and later.trigger <> 'retry')`

	deleted = `exists (select from sluice.resource where key = lower(run.resource) and delete_datetime is not null)`
)

// troubles returns the reports of the first few troubled runs, and how many more there are.
func (s *Service) troubles(ctx context.Context, actor access.Actor) (reports []*runs.Report, more int, err error) {
	var found []struct {
		ID    string
		Total int
	}
	err = s.DB.NewRaw(troubledRuns(s.Troubles), time.Now().Add(-troubleRetention), maxTroubles).Scan(ctx, &found)
	if err != nil {
		return nil, 0, fmt.Errorf("find the runs that need a look: %w", err)
	}
	reports = []*runs.Report{}
	for _, run := range found {
		report, err := s.Runs.Report(ctx, actor, run.ID)
		if err != nil {
			return nil, 0, err
		}
		reports, more = append(reports, report), run.Total-len(found)
	}
	return reports, more, nil
}

func (s *Service) failing(ctx context.Context) ([]models.Task, error) {
	db, tasks := s.DB, []models.Task{}
	// runs.Filter.page says why it takes an array, and orders by the status.
	newest := func(status models.Status) *bun.RawQuery {
		return db.NewRaw(`
			select id, type, status, outcome, run_id, retried_as, create_datetime from sluice.task
			where status = any (array[?]) order by status desc, create_datetime desc limit ?`, status, maxFailuresScanned)
	}
	err := db.NewSelect().Model(&tasks).ExcludeColumn("args", "checkpoint").Where(`id = any (array(
			select distinct on (type, status) id from ((?) union all (?)) newest
			where status = 'ERROR' or outcome = 'failed' and run_id is null and retried_as is null and create_datetime > ?
			order by type, status, create_datetime desc))`, newest(models.Error), newest(models.FinishedButError), time.Now().Add(-troubleRetention)).
		OrderExpr("create_datetime desc").Limit(maxTroubles).Scan(ctx)
	return tasks, err
}

// ConditionKind says what is wrong, and so what a Condition's subject and count are.
type ConditionKind string

// Condition is something that is wrong now, whatever the last runs say. It ends when its cause does.
type Condition struct {
	Kind    ConditionKind `bun:"-" json:"kind"`
	Subject string        `bun:"subject" json:"subject"`
	Count   int64         `bun:"count" json:"count"`
	// Detail is the cause, of one of them where there are several.
	Detail string `bun:"detail" json:"detail,omitempty"`
}

// ConditionQuery finds the conditions of one kind. Its SQL selects a subject, a count and perhaps a detail. It is given the
// time before which a trouble is forgotten as ?0, and the default tenant as ?1.
type ConditionQuery struct {
	Kind ConditionKind
	SQL  string
}

func conditions(ctx context.Context, db bun.IDB, queries []ConditionQuery) ([]Condition, error) {
	all := []Condition{}
	for _, query := range queries {
		var found []Condition
		if err := db.NewRaw(query.SQL, time.Now().Add(-troubleRetention), access.DefaultTenant).Scan(ctx, &found); err != nil {
			return nil, fmt.Errorf("look for %s: %w", query.Kind, err)
		}
		for _, condition := range found {
			condition.Kind = query.Kind
			all = append(all, condition)
		}
	}
	return all, nil
}
