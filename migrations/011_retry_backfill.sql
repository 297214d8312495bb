-- What a retry, a backfill and the apply of a calendar need to know of the past.

-- How a resource's run was started, so that a retry can start the resource as it is then in the same way.
alter table run add column started_with json;

-- Earlier runs that can be retried get it from their first task, and their retries from them. A script's only task
-- is the same in every try, so a retry whose first try has been pruned stands in for it.
with recursive first_try as (
    select run.id, json_strip_nulls(json_build_object(
        'digest', encode(sha256(convert_to(task.type || ' ' || task.args::text, 'UTF8')), 'hex'),
        'options', json_build_object(
            'trigger', run.trigger,
            'dry_run', run.dry_run,
            'fired', coalesce(own.args -> 'fired', to_json(run.fire_datetime)),
            'from', case when own.args -> 'from_by_type' is null then own.args -> 'from' end,
            'to', own.args -> 'to',
            'force', own.args -> 'force',
            'resync', own.args -> 'resync',
            'replay', task.type = 'PIPELINE_REPLAY',
            'params', (
                select json_object_agg(key, value) from json_each_text(run.params)
                where key <> 'run:date' and own.args -> 'params' -> 'queries' -> key is null),
            'zone', flow.setting -> 'zone',
            'window', flow.setting -> 'window',
            'policy', flow.setting -> 'policy'))) as started_with
    from run
    join task on task.run_id = run.id and task.parent_id is null
    cross join lateral (select case when run.resource not like 'task/%' or task.type = 'PARAMETER_READ' then task.args end) own (args)
    left join lateral (
        select args -> 'setting' from task where run_id = run.cause_id and type = 'FLOW_ADVANCE' and run.trigger = 'flow') flow (setting) on true
    where run.resource_version is not null and run.status <> 'succeeded' and task.type <> 'AUDIENCE_APPLY'
        and (run.trigger <> 'retry' or task.type = 'SCRIPT_RUN' and not exists (select from run earlier where earlier.id = run.cause_id))
), every_try as (
    table first_try
    union all
    select run.id, every_try.started_with from every_try join run on run.cause_id = every_try.id and run.trigger = 'retry'
)
update run set started_with = every_try.started_with from every_try where run.id = every_try.id;

-- The first and the last fire time of the resource's runs that have been pruned.
alter table resource add column pruned_from timestamptz, add column pruned_to timestamptz;

-- Earlier pruning left no record, but what is left sets a limit to it. A run that succeeded is pruned once it is old and
-- another has succeeded. So pruning has not reached the first time at which any resource had two such runs that are still here.
with reach as (
    select min(both_ended) as until from (
        select greatest(end_datetime, lag(end_datetime) over history) as both_ended, row_number() over history as place
        from run where status = 'succeeded' and not dry_run and trigger <> 'flow'
        window history as (partition by lower(resource) order by create_datetime)) successes
    where place = 2
), doubtful as (
    select lower(resource) as key, least(max(create_datetime), (table reach)) as until from run group by 1
)
update resource set pruned_to = until, pruned_from = case
    when exists ( -- a backfill whose firings are gone, and which may have been for times before the resource's creation
        select from audit_log audit
        where lower(target) = lower(kind || '/' || name) and action = 'schedule.backfill' and audit.create_datetime < until
            and not exists (select from firing where resource_id = resource.id and firing.create_datetime = audit.create_datetime))
    then 'epoch' else resource.create_datetime end
from doubtful where doubtful.key = resource.key and resource.create_datetime < until;

-- The days that imports have put in a calendar, which applying its file does not remove.
create table imported_day (
    calendar text collate "C" not null, -- its key
    date     text collate "C" not null,
    day      jsonb not null,
    replaced jsonb, -- the file's entry for that date, which the import replaced
    presumed bool not null default false, -- it is older than this table, and counts as imported until a file lists its date
    primary key (calendar, date)
);

insert into imported_day (calendar, date, day, presumed)
select key, day ->> 'date', day, true from resource, jsonb_array_elements(spec -> 'days') day
where kind = 'Calendar'
on conflict do nothing;
