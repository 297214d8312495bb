-- From an extractor's mentions, through review, to a graph.
-- A key is the hash of a graph, a code and a normalised name. A uid is the key of what a candidate stands for in the end.

-- A tenant's graph in one target. Whoever changes its confirm rows locks this row first.
create table kg_graph (
    id           text collate "C" primary key,
    tenant       text collate "C" not null,
    target       text not null,         -- a Connection, or '' for this database
    stamp        int8 not null default 0, -- of the last batch
    sweep_before int8                   -- while it is being rebuilt
);

create table kg_task (
    id                 varchar(255) collate "C" primary key,
    tenant             text collate "C" not null,
    graph              text collate "C" not null references kg_graph,
    extractor          text,            -- null for an import
    source             text,            -- an import's file
    ext_entity_codes   text[] not null,
    ext_relation_codes text[] not null,
    input              json,
    status             text not null check (status in ('created', 'running', 'finished', 'failed', 'revoked')),
    error              text,
    external_task_id   text collate "C",
    starts             int4 not null default 0,
    deadline           timestamptz,     -- while a word from the extractor is awaited
    results_deadline   timestamptz,     -- past it, one that has finished and lacks results may be started again
    complete           bool not null default false, -- all parts are here
    mentions           int8 not null default 0,
    invalid            int8 not null default 0,
    created_by         text not null,
    create_datetime    timestamptz not null default clock_timestamp(),
    group_datetime     timestamptz,     -- when its candidates were made
    publish_datetime   timestamptz
);
create index kg_task_created on kg_task (tenant, create_datetime, id);
create unique index kg_task_external on kg_task (external_task_id, lower(extractor));
create index kg_task_starting on kg_task (lower(extractor)) where status = 'created' and deadline is not null;

create table kg_part (
    task_id varchar(255) collate "C" not null references kg_task,
    number  int4 not null,
    whole   bool not null,
    last    bool not null,
    digest  bytea not null,
    records int8 not null,
    invalid int8 not null,
    primary key (task_id, number)
);

-- A mention's number is its part's, times a billion, plus its place there.
create table kg_entity_mention (
    task_id    varchar(255) collate "C" not null,
    number     int8 not null,
    tenant     text collate "C" not null,
    status     text not null check (status in ('active', 'invalid')),
    code       text collate "C" not null,
    properties jsonb,
    evidence   jsonb,
    name       text collate "C" not null,
    key        uuid not null,
    primary key (task_id, number)
);

create table kg_relation_mention (
    task_id    varchar(255) collate "C" not null,
    number     int8 not null,
    tenant     text collate "C" not null,
    status     text not null check (status in ('active', 'invalid')),
    code       text collate "C" not null,
    properties jsonb,
    evidence   jsonb,
    from_code  text collate "C" not null,
    from_name  text collate "C" not null,
    from_key   uuid not null,
    to_code    text collate "C" not null,
    to_name    text collate "C" not null,
    to_key     uuid not null,
    key        uuid not null,
    primary key (task_id, number)
);

-- The two kinds of a task's candidates share one row of numbers.
create table kg_entity_candidate (
    task_id           varchar(255) collate "C" not null,
    number            int8 not null,
    id                text generated always as (task_id || '-' || number::text) stored,
    tenant            text collate "C" not null,
    status            text not null default 'pending' check (status in ('pending', 'approved', 'rejected', 'merged', 'revoked')),
    locked_by_confirm bool generated always as (status = 'approved') stored,
    key               uuid not null,
    uid               uuid not null,
    code              text collate "C" not null,
    properties        jsonb not null,
    mentions          int8 not null,
    sample            int8[],           -- some mentions that have evidence
    reviewed_by       text,
    publish_datetime  timestamptz,
    name              text not null,
    spellings         text[],           -- the others, the commonest first
    merged_into       text collate "C",
    merged_name       text,
    primary key (task_id, number)
);
create index kg_entity_candidate_uid on kg_entity_candidate (uid);

create table kg_relation_candidate (
    task_id           varchar(255) collate "C" not null,
    number            int8 not null,
    id                text generated always as (task_id || '-' || number::text) stored,
    tenant            text collate "C" not null,
    status            text not null default 'pending' check (status in ('pending', 'approved', 'rejected', 'revoked')),
    locked_by_confirm bool generated always as (status = 'approved') stored,
    key               uuid not null,
    uid               uuid not null,
    code              text collate "C" not null,
    properties        jsonb not null,
    mentions          int8 not null,
    sample            int8[],
    reviewed_by       text,
    publish_datetime  timestamptz,
    from_number       int8,             -- the task's candidate for that end, if it has one
    from_code         text not null,
    from_name         text not null,
    from_uid          uuid not null,
    to_number         int8,
    to_code           text not null,
    to_name           text not null,
    to_uid            uuid not null,
    primary key (task_id, number)
);
create index kg_relation_candidate_uid on kg_relation_candidate (uid);
create index kg_relation_candidate_from on kg_relation_candidate (from_uid) where publish_datetime is not null;
create index kg_relation_candidate_to on kg_relation_candidate (to_uid) where publish_datetime is not null;

create table kg_entity_confirm (
    uid         uuid primary key,
    tenant      text collate "C" not null,
    graph       text collate "C" not null,
    status      text not null default 'CONFIRMED' check (status in ('CONFIRMED', 'PUBLISHED', 'ROLLED_BACK')),
    sync_status text not null default 'PENDING' check (sync_status in ('PENDING', 'SYNCING', 'SYNCED', 'FAILED')),
    projected   bool not null default false, -- the target may hold it
    code        text not null,
    properties  jsonb not null,
    name        text not null
);
create index kg_entity_confirm_due on kg_entity_confirm (graph, uid) where sync_status <> 'SYNCED' and (status <> 'CONFIRMED' or projected);

create table kg_relation_confirm (
    uid         uuid primary key,
    tenant      text collate "C" not null,
    graph       text collate "C" not null,
    status      text not null default 'CONFIRMED' check (status in ('CONFIRMED', 'PUBLISHED', 'ROLLED_BACK')),
    sync_status text not null default 'PENDING' check (sync_status in ('PENDING', 'SYNCING', 'SYNCED', 'FAILED')),
    projected   bool not null default false,
    code        text not null,
    properties  jsonb not null,
    from_uid    uuid not null,
    to_uid      uuid not null
);
create index kg_relation_confirm_due on kg_relation_confirm (graph, uid) where sync_status <> 'SYNCED' and (status <> 'CONFIRMED' or projected);

-- The package extraction makes the same hash.
create function kg_relation_uid(code text, from_uid uuid, to_uid uuid) returns uuid language sql stable
    as $$ select encode(substr(sha256(uuid_send(from_uid) || uuid_send(to_uid) || convert_to(code, 'UTF8')), 1, 16), 'hex')::uuid $$;

-- Of two values for a property, the later holds.
create aggregate kg_overlay (jsonb) (sfunc = jsonb_concat, stype = jsonb);

-- The target in this database.
create table graph_stamp (
    tenant text collate "C" primary key,
    stamp  int8 not null
);

create table graph_node (
    tenant     text collate "C" not null,
    uid        uuid not null,
    code       text not null,
    name       text not null,
    properties jsonb not null default '{}',
    stamp      int8 not null default 0,
    primary key (uid, tenant)
);

create table graph_edge (
    tenant     text collate "C" not null,
    uid        uuid not null,
    code       text not null,
    from_uid   uuid not null,
    to_uid     uuid not null,
    properties jsonb not null default '{}',
    stamp      int8 not null default 0,
    primary key (uid, tenant),
    foreign key (from_uid, tenant) references graph_node on delete cascade,
    foreign key (to_uid, tenant) references graph_node on delete cascade
);
create index graph_edge_from on graph_edge (from_uid);
create index graph_edge_to on graph_edge (to_uid);

-- Datasets and scripts belong to the default tenant. Sluice owns the tables, and so sees every row.
alter table graph_node enable row level security;
alter table graph_edge enable row level security;
create policy default_tenant on graph_node using (tenant = 'default');
create policy default_tenant on graph_edge using (tenant = 'default');
