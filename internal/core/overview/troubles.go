package overview

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/models"
)

// troubledRuns finds the runs that wait for approval, and each resource's newest failed or partial run that nothing has
// put right. ?0 is the time before which a run is forgotten, ?1 the limit, and ?2 the task type of a pipeline's replay.
const troubledRuns = `
	with recent as (
		select newest.* from (select distinct lower(resource) as name from sluice.run where status in ('failed', 'partial') and create_datetime > ?0) names,
			lateral (
				select * from sluice.run where lower(resource) = name and status in ('failed', 'partial') and create_datetime > ?0 and not dry_run
					and not ` + retried + ` order by create_datetime desc limit 1) newest),
	-- What is meant to keep running, or to stay in sync, is not forgotten.
	older as (
		select run.* from (
				select lower(kind || '/' || name) from sluice.schedule join sluice.resource on id = resource_id where rule -> 'paused' is null
				union all select lower('graph/' || id) from sluice.kg_graph) names (name),
			lateral (
				select * from sluice.run where lower(resource) = name and status in ('succeeded', 'failed', 'partial') and not dry_run
				order by create_datetime desc limit 1) run
		where status <> 'succeeded' and create_datetime <= ?0 and not ` + retried + `)
	select id, count(*) over () as total from (
		select run.id, run.create_datetime, true as held from sluice.run join sluice.selection on run_id = run.id where state = 'held'
		union all
		select id, create_datetime, false from (select * from recent union all select * from older) run
		where not (` + succeededSince + ` or ` + caughtUpSince + ` or ` + fileMended + ` or ` + deleted + `)) troubles
	order by held desc, create_datetime desc limit ?1`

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
	// some tasks, a task that was enqueued with other arguments, or a replay, which does not read the pipeline's source.
	succeededSince = `run.resource not like 'enqueue/%' and exists (
		select from sluice.run later
		where lower(later.resource) = lower(run.resource) and later.create_datetime > run.create_datetime and later.status = 'succeeded'
			and not later.dry_run and (later.fire_datetime > run.fire_datetime or later.fire_datetime = run.fire_datetime and later.trigger <> 'retry')
			and (run.status = 'partial' or run.resource not like 'pipeline/%'
				or not exists (select from sluice.task where run_id = later.id and type = ?2)))`

	// A continuous pipeline's run does not end, so its recovery shows in how far the target has come.
	caughtUpSince = `exists (
		select from sluice.pipeline join sluice.resource on resource.id = resource_id
		where key = lower(run.resource) and not retired and current_datetime > run.end_datetime)`

	// The one file that the run read has been retracted since, or has merged whole.
	fileMended = `(run.resource like 'import/%' or run.resource like 'merge/%') and exists (
		select from sluice.task join sluice.task_data_download download on download.id = task.data_id join sluice.archive on uri = download.config ->> 'uri'
		where run_id = run.id and archive.update_datetime > run.end_datetime and (state = 'retracted' or state = 'merged' and rejected = 0))`

	deleted = `exists (select from sluice.resource where key = lower(run.resource) and delete_datetime is not null)`
)

// troubles returns the first few, and how many more there are.
func (s *Service) troubles(ctx context.Context, actor access.Actor) (reports []*work.Report, more int, err error) {
	var runs []struct {
		ID    string
		Total int
	}
	err = s.Work.Engine.DB.NewRaw(troubledRuns, time.Now().Add(-troubleLasts), maxTroubles, models.PipelineReplay).Scan(ctx, &runs)
	if err != nil {
		return nil, 0, fmt.Errorf("find the runs that need a look: %w", err)
	}
	reports = []*work.Report{}
	for _, run := range runs {
		report, err := s.Work.Report(ctx, actor, run.ID)
		if err != nil {
			return nil, 0, err
		}
		reports, more = append(reports, report), run.Total-len(runs)
	}
	return reports, more, nil
}

func (s *Service) failing(ctx context.Context) ([]models.Task, error) {
	db, tasks := s.Work.Engine.DB, []models.Task{}
	// work.Filter.page says why it takes an array, and orders by the status.
	newest := func(status models.Status) *bun.RawQuery {
		return db.NewRaw(`
			select id, type, status, outcome, run_id, retried_as, create_datetime from sluice.task
			where status = any (array[?]) order by status desc, create_datetime desc limit ?`, status, maxFailures)
	}
	err := db.NewSelect().Model(&tasks).ExcludeColumn("args", "checkpoint").Where(`id = any (array(
			select distinct on (type, status) id from ((?) union all (?)) newest
			where status = 'ERROR' or outcome = 'failed' and run_id is null and retried_as is null and create_datetime > ?
			order by type, status, create_datetime desc))`, newest(models.Error), newest(models.FinishedButError), time.Now().Add(-troubleLasts)).
		OrderExpr("create_datetime desc").Limit(maxTroubles).Scan(ctx)
	return tasks, err
}
