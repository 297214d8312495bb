package prune

import (
	"fmt"
	"slices"
)

// expiredRun is a condition on a row of run. Each resource keeps its last run, and its last run that succeeded. A flow's members are
// kept as long as the flow's run.
const expiredRun = `
	run.create_datetime < ?0 and run.end_datetime < ?0
	and exists (
		select from sluice.run later where lower(later.resource) = lower(run.resource) and later.create_datetime > run.create_datetime
			and later.end_datetime is not null and (run.dry_run or not later.dry_run and (run.status <> 'succeeded' or later.status = 'succeeded')))
	and not (run.trigger = 'flow' and exists (select from sluice.run flow where flow.id = run.cause_id))`

// repeatWhileAny ends a step that needs no cursor. The step is repeated until it deletes nothing.
const repeatWhileAny = ` select count(*), case when count(*) > 0 then '' end from gone`

// steps lists the core's steps, and then those of the features.
func (p *Pruner) steps() []Step {
	expired := expiredRun
	// withAttempts deletes the tasks in old, with their attempts and their data.
	withAttempts := `,
		gone as (delete from sluice.task where id = any (array(select id from old)) returning id, data_id),
		attempts as (delete from sluice.task_attempt where task_id = any (array(select id from gone)))`
	var others []Step
	for i, rules := range p.Features {
		if rules.KeepRun != "" {
			expired += " and not (" + rules.KeepRun + ")"
		}
		for j, statement := range rules.TaskData {
			withAttempts += fmt.Sprintf(", data_%d_%d as (%s)", i, j, statement)
		}
		others = append(others, rules.Steps...)
	}
	withAttempts += repeatWhileAny

	runs := []Step{
		{"tasks", `with old as (select task.id from sluice.run, lateral (select id from sluice.task where run_id = run.id limit ?1) task where ` + expired + ` limit ?1)` + withAttempts},
		{"runs", `
			with gone as (
				delete from sluice.run where id = any (array(
					select id from sluice.run where ` + expired + ` and not exists (select from sluice.task where run_id = run.id) limit ?1))
				returning resource, fire_datetime, dry_run, trigger, status
			), spans as (
				select lower(resource) as key, min(fire_datetime) as first, max(fire_datetime) as last from gone
				where not dry_run and trigger not in ('manual', 'event') and status not in ('failed', 'cancelled') group by 1
			), noted as ( -- so that a backfill does not run those times again; the lock is that of an apply, and prevents a deadlock with it
				update sluice.resource set pruned_from = least(pruned_from, first), pruned_to = greatest(pruned_to, last)
				from spans where resource.key = spans.key and (select pg_advisory_xact_lock(hashtext('sluice resources'))) is not null)` + repeatWhileAny},
	}
	// The second round is for the members of the flows that the first has deleted.
	return slices.Concat(runs, runs, []Step{
		{"tasks", `
			with old as (
				select id from sluice.task where run_id is null and create_datetime < ?0 and update_datetime < ?0
					and status in ('FINISHED', 'FINISHED_BUT_ERROR', 'CANCEL') limit ?1)` + withAttempts},
		{"firings", `
			with gone as (
				delete from sluice.firing where ctid = any (array(
					select ctid from sluice.firing where create_datetime < ?0 and not exists (select from sluice.run where id = run_id)
						and exists (select from sluice.firing later where later.resource_id = firing.resource_id and later.fire_datetime > firing.fire_datetime)
					limit ?1))
				returning 1)` + repeatWhileAny},
		{"completions", `
			with gone as (
				delete from sluice.completion where ctid = any (array(
					select ctid from sluice.completion where end_datetime < ?0 and exists (
						select from sluice.completion later
						where (later.follower_id, later.leader) = (completion.follower_id, completion.leader) and later.end_datetime > completion.end_datetime)
					limit ?1))
				returning 1)` + repeatWhileAny},
		{"notices", `with gone as (delete from sluice.notice where id = any (array(select id from sluice.notice where create_datetime < ?0 limit ?1)) returning 1)` + repeatWhileAny},
		{"audit entries", enqueueTotals},
	}, others)
}

// enqueueTotals replaces the audit entries of old enqueues, once their tasks are gone, with one entry for each user, task
// type and day in UTC. A total takes the id of an entry that it counts, and so its place in the log.
// An entry's detail is its task's type. The entries of earlier releases have none.
const enqueueTotals = `
	with page as materialized (
		select id, target from sluice.audit_log
		where action = 'task.enqueue' and id > coalesce(nullif(?2, '')::int8, 0) and count is null and create_datetime < ?0
		order by id limit ?1
	), gone as (
		delete from sluice.audit_log where id = any (array(select id from page where (select true from sluice.task where task.id = target) is null))
		returning *, (create_datetime at time zone 'UTC')::date as day
	), totals as (
		insert into sluice.audit_log as total (id, tenant, actor, action, target, create_datetime, count) overriding system value
		select min(id), tenant, actor, action, concat_ws('/', 'enqueue', detail), min(create_datetime), count(*)
		from gone group by tenant, actor, action, detail, day
		on conflict (tenant, actor, target, ((create_datetime at time zone 'UTC')::date)) where count is not null
		do update set count = total.count + excluded.count, create_datetime = least(total.create_datetime, excluded.create_datetime))
	select (select count(*) from gone), (select max(id)::text from page)`
