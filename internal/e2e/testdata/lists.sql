-- Each list gets ?0 rows. Rare values are only among the rows that come last, where a walk of the table finds them late.
-- Half of the jobs share one time, as the rows of an import do.
create temporary view numbered as
select n, lpad(n::text, 6, '0') as id, n <= 60 as old, timestamptz '2025-01-01Z' + n * interval '1 min' as at from generate_series(1, ?0) n;

insert into job (id, name, description, uri, publish_datetime)
select id, 'cook', repeat('x', 200), 'data://a', least(at, timestamptz '2025-01-01Z' + ?0 / 2 * interval '1 min') from numbered;
insert into company (id, name, "desc", uri, publish_datetime) select id, id, repeat('x', 200), 'data://a', at from numbered;

insert into tag (id, name)
select encode(sha256(convert_to(name, 'UTF8')), 'hex'), name from (select 'tag' || id from numbered union values ('common'), ('rare')) names (name);
create temporary view held as
select numbered.id as key, tag.id as tag_id, name from numbered join tag on name = 'common' and n % 2 = 0 or name = 'rare' and old
where name in ('common', 'rare');
insert into job_tag select key || name, key, tag_id, 0, 'data://a' from held;
insert into company_tag select key || name, key, key, tag_id, 0, 'data://a' from held;
insert into member_tag select 'leads', key, name, 'hot' from held;
insert into sluice.resource (id, key, kind, name, spec, version) values
    ('1', 'dataset/leads', 'Dataset', 'leads', '{}', 1), ('2', 'tag/rare', 'Tag', 'Rare', '{"placements": ["home"]}', 1),
    ('3', 'audience/large', 'Audience', 'large', '{}', 1), ('4', 'audience/small', 'Audience', 'small', '{}', 1);

insert into sluice.file (id, name, sha, size) select md5(id), '', '', 0 from numbered;
insert into sluice.archive (uri, origin, name, type, file_id, fingerprint, timezone, encoding, page_size, max_rejected, publish_datetime, state, generation)
select 'data://' || case when n > ?0 - 60 then 'z' else 'a' end || '@' || id, '', '', case when n > ?0 - 60 then 'company' else 'job' end,
    md5(id), '', '', '', 0, 0, at, case when n > ?0 - 60 then 'refused' else 'merged' end, 0
from numbered;
insert into sluice.rejected_row (uri, row_number, column_name, value, reason, cells) select uri, 2, '', '', '', '{}' from sluice.archive;

insert into sluice.audience (resource_id, name, dataset) values ('3', 'large', 'leads'), ('4', 'small', 'leads');
insert into sluice.selection (audience_id, run_id, state, snapshot, selected, entered, "left", sample)
values (1, 'first', 'applied', '{"steps": [{"id": "s"}]}', 0, 0, 0, '{}');
insert into sluice.delivery (selection_id, record_id, audience_id, due, status, event, step, key, run_id)
select 1, 1, 1 + old::int, n < 10, case when n < 10 then 'failed' else 'delivered' end, 'audience.entered', 's', id,
    case when old then 'first' else 'second' end
from numbered;

insert into sluice.notice select id, '', '', '', null, '', '', at, case when n > ?0 / 2 then at end from numbered;

insert into sluice.audit_log (actor, action, target, create_datetime)
select case when old then 'ada' else 'app' end, case when old then 'kg_task.start' else 'task.enqueue' end,
    case when old then 'kg_task/' || id else id end, at
from numbered;

insert into sluice.kg_entity_confirm (uid, tenant, graph, status, code, properties, name)
select md5(id)::uuid, 'default', 'default', 'PUBLISHED', 'company', '{}', id from numbered;

drop view held, numbered;
analyze;
