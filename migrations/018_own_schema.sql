-- Sluice's private tables lie in the schema sluice. The record tables, which users query, lie in the default schema.
-- A migration runs with sluice first on the search path, so a new installation has made all of its tables there already.

-- Which table is Sluice's under each of these names. Until it is placed in the default schema, it waits in sluice.
create table record_table (
    name     text primary key,
    relation regclass not null,
    placed   bool not null
);

-- An upgrade is one transaction, so a migration with another time was applied by an earlier release, which placed them all.
insert into record_table
select name, name::regclass, exists (select from schema_migration where create_datetime <> now())
from unnest(array[
    'job', 'job_source', 'company', 'company_source', 'tag', 'job_tag', 'job_tag_source', 'company_tag', 'company_tag_source',
    'member_tag', 'graph_node', 'graph_edge']) name;

do $$
declare
    earlier regnamespace = (select relnamespace from pg_class where oid = 'schema_migration'::regclass);
    moved text;
begin
    if earlier = 'sluice'::regnamespace then
        return;
    end if;
    foreach moved in array array[
        'schema_migration', 'run', 'task', 'task_attempt', 'task_wait', 'process', 'queue_pause',
        'resource', 'resource_version', 'schedule', 'firing', 'completion', 'alarm', 'notice', 'limit_use',
        'task_plan', 'task_data_plan', 'task_data_source_plan', 'file', 'task_data_download', 'task_data_merge',
        'archive', 'retraction', 'archive_page', 'rejected_row', 'audience', 'selection', 'selection_member', 'member', 'delivery',
        'token', 'app_nonce', 'audit_log', 'kg_graph', 'kg_task', 'kg_part', 'kg_entity_mention', 'kg_relation_mention',
        'kg_entity_candidate', 'kg_relation_candidate', 'kg_entity_confirm', 'kg_relation_confirm', 'graph_stamp',
        'pipeline', 'pipeline_table', 'imported_day', 'form_submission', 'installation', 'source_detail']
    loop
        if to_regclass('sluice.' || moved) is null then
            execute format('alter table %s.%I set schema sluice', earlier, moved);
        end if;
    end loop;
    execute format('
        alter function %1$s.add_counters(jsonb, jsonb) set schema sluice;
        alter function %1$s.kg_relation_uid(text, uuid, uuid) set schema sluice;
        alter aggregate %1$s.kg_overlay(jsonb) set schema sluice;
        alter statistics %1$s.task_resources set schema sluice', earlier);

    -- An earlier binary looks for its version here. Without an answer, it would make a second set of tables.
    execute format('
        create view %1$s.schema_migration as select %2$s as version;
        comment on view %1$s.schema_migration is ''Makes earlier releases of Sluice refuse this database. Drop it once none is left.''',
        earlier, (select max(version) from sluice.schema_migration));
end
$$;
