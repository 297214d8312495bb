-- Workers share their slots between runs, so they need each run's oldest waiting tasks. Tasks without a run count as one run.
create index task_dispatched_by_run on sluice.task (queue, priority, coalesce(run_id, ''), dispatch_datetime)
    where status in ('READY', 'ERROR') and dispatch_datetime is not null;

-- A parked task has no due time until a worker has room for more calls to its receiver. The lowest order is woken first.
alter table sluice.task add parked_for text collate "C", add parked_order int8;
create index task_parked on sluice.task (queue, parked_for, parked_order, id) where status = 'READY' and parked_for is not null;
create index task_parked_by_run on sluice.task (parked_for, coalesce(run_id, ''), parked_order) where status = 'READY' and parked_for is not null;
