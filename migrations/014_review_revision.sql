-- A graph task's revision counts the decisions on its candidates. A candidate has the revision of the last one that changed it.
alter table kg_task add column revision int8 not null default 0;
alter table kg_entity_candidate add column revision int8 not null default 0;
alter table kg_relation_candidate add column revision int8 not null default 0;
