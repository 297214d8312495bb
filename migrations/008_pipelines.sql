-- Pipelines. Their savepoints and rejected rows are in their targets; these tables only say where, and what was reported.

create table pipeline (
    id               varchar(255) collate "C" primary key,
    resource_id      varchar(255) collate "C" not null references resource,
    source           text not null,
    target           text not null,
    schema           text not null,
    slot             text not null,
    begun            bool not null default false, -- there may be a slot and a savepoint
    retired          bool not null default false, -- they are to be dropped
    position         text not null default '',
    current_datetime timestamptz, -- the target has all of the source up to then
    report_datetime  timestamptz
);
create unique index pipeline_resource on pipeline (resource_id) where not retired;

create table pipeline_table (
    pipeline_id   varchar(255) collate "C" not null references pipeline on delete cascade,
    target        text not null,
    source        text not null,
    state         text not null,
    detail        text not null,
    read          int8 not null,
    inserted      int8 not null,
    updated       int8 not null,
    deleted       int8 not null,
    rejected      int8 not null,
    bytes         int8 not null,
    waiting       int8 not null,
    stop_datetime timestamptz,
    primary key (pipeline_id, target, source)
);
