-- The task engine: runs, tasks, their attempts, and the processes that work on them.
-- Ids are compared by bytes throughout, which is faster and the same in every locale.

create table run (
    id               varchar(255) collate "C" primary key,
    resource         text not null,
    resource_version int4,
    trigger          text not null,
    actor            text not null,
    cause_id         varchar(255) collate "C",
    lane             text collate "C",
    fire_datetime    timestamptz not null,
    status           text not null
        check (status in ('queued', 'running', 'succeeded', 'partial', 'held', 'failed', 'cancelled')),
    cancel_requested bool not null default false,
    worked           bool not null default false,
    dry_run          bool not null default false,
    held             bool not null default false,
    tasks_total      int4 not null default 0,
    tasks_ok         int4 not null default 0,
    tasks_partial    int4 not null default 0,
    tasks_failed     int4 not null default 0,
    tasks_cancelled  int4 not null default 0,
    counters         jsonb not null default '{}',
    params           json, -- the values that it used
    create_datetime  timestamptz not null default clock_timestamp(),
    end_datetime     timestamptz
);
create index run_created on run (create_datetime, id);
create index run_resource on run (lower(resource), create_datetime, id);
create index run_unusual on run (status, create_datetime, id) where status <> 'succeeded';
create index run_open on run (resource) where end_datetime is null;
create index run_cause on run (cause_id) where cause_id is not null;
create unique index run_lane_running on run (lane) where status = 'running';
create index run_lane_queued on run (lane, create_datetime) where status = 'queued';

create table task (
    id                varchar(255) collate "C" primary key,
    plan_id           varchar(255) collate "C",
    type              varchar(255) collate "C" not null,
    data_id           varchar(255) collate "C",
    status            varchar(255) collate "C" not null default 'READY'
        check (status in ('READY', 'RUNNING', 'CANCEL', 'FINISHED', 'FINISHED_BUT_ERROR', 'ERROR')),
    error_reason      text,
    cost_time         int4,
    retry_count       int4 not null default 0,
    create_datetime   timestamptz not null default clock_timestamp(),
    update_datetime   timestamptz not null default now(),

    run_id            varchar(255) collate "C",
    parent_id         varchar(255) collate "C",
    cause_id          varchar(255) collate "C",  -- of a task without a run: the run whose end caused it
    retried_as        varchar(255) collate "C",  -- the task that a user's retry made of it
    resource          text,
    summary           text,
    args              json not null default 'null',
    unique_key        text collate "C",
    queue             text collate "C" not null default 'default',
    priority          int2 not null default 0 check (priority between -2 and 2),
    max_retries       int4 not null default 0,
    retry_delay_ms    int8 not null default 0,
    timeout_ms        int8 not null default 3600000, -- 0 for one that is continuous
    log_level         int2 not null default 0,
    time_window       text,

    due_datetime      timestamptz default now(), -- null while its run is queued
    dispatch          int4 not null default 0,
    dispatch_datetime timestamptz,               -- null until a message is sent for this wait
    token             varchar(255) collate "C",  -- the attempt that may commit
    attempts          int4 not null default 0,
    interruptions     int4 not null default 0,
    cancel_requested  bool not null default false,
    checkpoint        json,
    outcome           text check (outcome in ('ok', 'partial', 'failed')),
    counters          jsonb not null default '{}'
);
create index task_created on task (create_datetime, id);
-- For the filters of lists. With the type at the end, two filters together read no row in vain.
create index task_type on task (type, create_datetime, id);
create index task_resource on task (lower(resource), create_datetime, id, type) where resource is not null;
create index task_unfinished on task (status, create_datetime, id, type) where status <> 'FINISHED';
create statistics task_resources on (lower(resource)) from task; -- the planner ignores those of a partial index
create index task_run on task (run_id, create_datetime, id) where run_id is not null;
create index task_parent on task (parent_id) where parent_id is not null;
create index task_cause on task (cause_id) where cause_id is not null;
create index task_run_waiting on task (run_id, create_datetime)
    where status in ('READY', 'ERROR') and run_id is not null;
create index task_undispatched on task (queue, priority, due_datetime)
    where status in ('READY', 'ERROR') and dispatch_datetime is null;
create index task_dispatched on task (queue, priority, dispatch_datetime, id)
    where status in ('READY', 'ERROR') and dispatch_datetime is not null;
create unique index task_unique_key on task (type, unique_key)
    where status in ('READY', 'RUNNING', 'ERROR') and unique_key is not null;

-- The lease is here, not on the task, so that renewing it never waits for a handler's commit.
create table task_attempt (
    id             varchar(255) collate "C" primary key,
    task_id        varchar(255) collate "C" not null,
    number         int4 not null,
    worker         text not null,
    start_datetime timestamptz not null default now(),
    lease_datetime timestamptz not null,
    end_datetime   timestamptz,
    result         text,
    error          text,
    log            text
);
create index task_attempt_task on task_attempt (task_id);
create index task_attempt_open on task_attempt (id) where end_datetime is null;

-- A task that snoozes until a run has ended.
create table task_wait (
    task_id varchar(255) collate "C" not null,
    run_id  varchar(255) collate "C" not null,
    primary key (task_id, run_id)
);

create table process (
    id             text primary key,
    role           text not null,
    queues         text[] not null default '{}',
    start_datetime timestamptz not null default now(),
    lease_datetime timestamptz not null
);

-- A row named '*' pauses every queue.
create table queue_pause (
    queue           text collate "C" primary key,
    create_datetime timestamptz not null default now()
);

create function add_counters(a jsonb, b jsonb) returns jsonb language plpgsql immutable as $$
begin
    return a || coalesce(
        (select jsonb_object_agg(key, value::int8 + coalesce((a ->> key)::int8, 0)) from jsonb_each_text(b)), '{}');
end
$$;
