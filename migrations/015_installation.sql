-- What holds for the whole installation. It has one row.
create table installation (
    id       text not null,
    timezone text,         -- null until a process first starts
    upgraded bool not null -- it is older than this table, so its default zone was Asia/Shanghai
);
create unique index installation_one_row on installation ((true));

-- An upgrade is one transaction, so a migration with another time was applied by an earlier release.
insert into installation (id, upgraded)
select replace(gen_random_uuid()::text, '-', ''), exists (select from schema_migration where create_datetime <> now());

-- Whether the schedule's author chose its zone. Otherwise it is the installation's, as that was when it was first applied.
alter table schedule add timezone_named bool not null default false;
