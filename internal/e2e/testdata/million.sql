-- A week of work: a million tasks in 170,000 runs. The columns depend on each other, as real ones do, which misleads
-- the planner: values that are common may never occur together.
alter table task set (autovacuum_enabled = off);
alter table task_attempt set (autovacuum_enabled = off);
alter table run set (autovacuum_enabled = off);

insert into sluice.task (id, run_id, resource, type, queue, status, outcome, attempts, error_reason, summary, args,
    create_datetime, due_datetime, update_datetime)
select 't' || lpad(n::text, 19, '0'), run_id, resource, type, case type when 'mail' then type else 'default' end, status,
    case status when 'FINISHED' then 'ok' when 'FINISHED_BUT_ERROR' then 'failed' end, (status <> 'READY')::int,
    case status when 'FINISHED_BUT_ERROR' then 'the server did not answer' end, '2025/03-01/job.zip, page ' || n,
    json_build_object('uri', repeat(md5(n::text), 4)), at, at, at + interval '0.5 s'
from generate_series(1, 1000000) n,
    lateral (select now() - (1000001 - n) * interval '0.6 s' as at, n / 5 % 20 as turn, n between 300000 and 349999 as large) a,
    lateral (select case
        when n < 5 then 'task/rare' when large or turn < 9 then 'plan/common' when turn < 16 then 'audience/common'
        when turn = 16 then 'task/broken' when turn = 17 then 'task/t' || n / 100 % 100 end as resource) b,
    lateral (select
        case when large then 'large' when resource is not null then 'r' || lpad((n / 5)::text, 19, '0') end as run_id,
        case when resource is null then 'mail' when resource = 'task/rare' then 'rare'
            when resource = 'plan/common' then 'JOB_DATA_STORAGE_AND_MERGE' when resource = 'audience/common' then 'AUDIENCE_DELIVER'
            else 'say' end as type,
        case when resource is null then 'READY' when n < 5 then 'CANCEL'
            when resource = 'task/broken' or n % 101 = 0 then 'FINISHED_BUT_ERROR' else 'FINISHED' end as status) c;

insert into sluice.task_attempt (id, task_id, number, worker, start_datetime, lease_datetime, end_datetime, result, log)
select 'a' || substr(id, 2), id, 1, 'worker', create_datetime, update_datetime, update_datetime, 'finished', 'merged the page'
from sluice.task where attempts > 0;

insert into sluice.run (id, resource, trigger, actor, status, tasks_total, tasks_ok, tasks_failed, fire_datetime, create_datetime, end_datetime)
select run_id, min(resource), 'schedule', 'scheduler',
    case when bool_and(status = 'FINISHED') then 'succeeded' when bool_or(status = 'FINISHED') then 'partial'
        when bool_or(status = 'CANCEL') then 'cancelled' else 'failed' end,
    count(*), count(*) filter (where outcome = 'ok'), count(*) filter (where outcome = 'failed'),
    min(create_datetime), min(create_datetime), max(update_datetime)
from sluice.task where run_id is not null group by run_id order by min(create_datetime);

insert into sluice.resource (id, key, kind, name, spec, version)
select resource, resource, initcap(split_part(resource, '/', 1)), split_part(resource, '/', 2), '{}', 1 from sluice.run group by resource;

insert into sluice.audit_log (actor, action, target, create_datetime) select 'ada', 'run.start', id, create_datetime from sluice.run;

insert into job (id, name, company_name, location_name, description, uri, publish_datetime)
select 'job-' || n, '数据工程师 ' || n, '青禾科技 ' || n % 5000, '上海', repeat(md5(n::text), 20), 'data://sample', now() - n * interval '1 min'
from generate_series(1, 50000) n;

insert into company (id, name, industry, "desc", uri, publish_datetime)
select md5(n::text), '青禾科技 ' || n, '软件', repeat(md5(n::text), 20), 'data://sample', now() - n * interval '10 min'
from generate_series(1, 5000) n;

analyze;
