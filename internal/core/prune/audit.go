package prune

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
