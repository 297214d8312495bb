-- Indexes that hold rows in the order of their lists, so that a page reads only its own rows.

create index job_published on job (publish_datetime, id);
create index company_published on company (publish_datetime, id);

drop index job_tag_tag, company_tag_tag;
create index job_tag_members on job_tag (tag_id, job_id);
create index company_tag_members on company_tag (tag_id, company_id);

-- A whole name may be too long for a B-tree, so these hold its start, or its hash.
create index tag_name on tag ((left(name, 255) collate "C"));
create index tag_any_case on tag using hash (lower(name));
create index kg_entity_confirm_name on kg_entity_confirm (tenant, left(name, 255)) where status = 'PUBLISHED';

drop index archive_unmerged;
create index archive_unmerged on archive (state, uri) where state <> 'merged';
create index archive_type on archive (type, uri);
create index archive_file on archive (file_id);

create index delivery_audience on delivery (audience_id, id);
create index delivery_run on delivery (run_id, id);

drop index notice_unread;
create index notice_unread on notice (create_datetime, id) where read_datetime is null;

create index audit_log_actor on audit_log (actor, id);
create index audit_log_action on audit_log (action, id);
create index audit_log_kind on audit_log (split_part(action, '.', 1), id);
create index audit_log_created on audit_log (create_datetime);
create index audit_log_trail on audit_log (tenant, id) where split_part(target, '/', 1) in ('kg_task', 'kg_graph');

-- Pruning replaces old entries of enqueues with daily totals. Only a total has a count.
alter table audit_log add count int8;
create unique index audit_log_total on audit_log (tenant, actor, target, ((create_datetime at time zone 'UTC')::date)) where count is not null;
