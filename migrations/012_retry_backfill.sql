-- What a retry, a backfill and the apply of a calendar need to know of the past.

-- How a resource's run was started, so that a retry can start the resource as it is then in the same way.
alter table run add column started_with json;

-- Earlier runs that can be retried get it from their first task, and their retries from them.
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
    where run.resource_version is not null and run.status <> 'succeeded' and run.trigger <> 'retry' and task.type <> 'AUDIENCE_APPLY'
), every_try as (
    table first_try
    union all
    select run.id, every_try.started_with from every_try join run on run.cause_id = every_try.id and run.trigger = 'retry'
)
update run set started_with = every_try.started_with from every_try where run.id = every_try.id;

-- The first and the last fire time of the resource's runs that have been pruned.
alter table resource add column pruned_from timestamptz, add column pruned_to timestamptz;

-- Runs may have been pruned already, from the resource's creation up to the oldest run that is left.
update resource set (pruned_from, pruned_to) = (
    select resource.create_datetime, min(run.create_datetime) from run where lower(run.resource) = resource.key
    having min(run.create_datetime) > resource.create_datetime);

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
