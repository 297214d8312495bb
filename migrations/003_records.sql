-- The records. A *_source table keeps what each file said; its main table is a function of those rows alone.
-- Jobs and companies are often just over the size at which PostgreSQL compresses a row, which costs more
-- time than the rest of the write, so they stay uncompressed while they fit a page.

create table job_source (
    id                     varchar(255) collate "C" primary key,
    job_id                 varchar(255) collate "C" not null,
    platform               varchar(255),
    url                    varchar(255),
    name                   varchar(255),
    company_name           varchar(255),
    location_name          varchar(255),
    address                varchar(255),
    longitude              numeric(16, 13),
    latitude               numeric(16, 13),
    description            text,
    degree_name            varchar(255),
    year                   int2,
    salary_min             numeric(12, 2),
    salary_max             numeric(12, 2),
    salary_total_month     int2,
    first_publish_datetime timestamptz,
    boss_name              varchar(255),
    boss_company_name      varchar(255),
    boss_position          varchar(255),
    is_full_company_name   bool,
    skill_tag              text,
    welfare_tag            text,
    first_scan_datetime    timestamptz,
    uri                    varchar(255) collate "C" not null,
    publish_datetime       timestamptz not null,
    create_datetime        timestamptz not null default now(),
    update_datetime        timestamptz not null default now()
) with (toast_tuple_target = 8160);
create index job_source_key on job_source (job_id);
create index job_source_uri on job_source (uri, create_datetime); -- with the time, it finds the page that is being merged

create table job (
    id                     varchar(255) collate "C" primary key,
    platform               varchar(255),
    url                    varchar(255),
    name                   varchar(255),
    company_name           varchar(255),
    location_name          varchar(255),
    address                varchar(255),
    longitude              numeric(16, 13),
    latitude               numeric(16, 13),
    description            text,
    degree_name            varchar(255),
    year                   int2,
    salary_min             numeric(12, 2),
    salary_max             numeric(12, 2),
    salary_total_month     int2,
    first_publish_datetime timestamptz,
    boss_name              varchar(255),
    boss_company_name      varchar(255),
    boss_position          varchar(255),
    is_full_company_name   bool,
    skill_tag              text,
    welfare_tag            text,
    first_scan_datetime    timestamptz,
    uri                    varchar(255) collate "C" not null,
    publish_datetime       timestamptz not null,
    create_datetime        timestamptz not null default now(),
    update_datetime        timestamptz not null default now()
) with (toast_tuple_target = 8160);

create table company_source (
    id                      varchar(255) collate "C" primary key,
    company_id              varchar(255) collate "C" not null,
    name                    varchar(255) not null,
    "desc"                  text,
    start_date              timestamptz,
    status                  varchar(255),
    legal_person            varchar(255),
    unified_code            varchar(255),
    web_site                text,
    insurance_num           int4,
    self_risk               int4,
    union_risk              int4,
    address                 text,
    scope                   text,
    tax_no                  varchar(255),
    industry                varchar(255),
    license_number          varchar(255),
    longitude               numeric(16, 13),
    latitude                numeric(16, 13),
    source_url              text,
    source_platform         varchar(255),
    source_record_id        varchar(255),
    source_refresh_datetime timestamptz,
    reg_capital_value       numeric(17, 2),
    reg_capital_currency    varchar(255),
    paidin_capital_value    numeric(17, 2),
    paidin_capital_currency varchar(255),
    uri                     varchar(255) collate "C" not null,
    publish_datetime        timestamptz not null,
    create_datetime         timestamptz not null default now(),
    update_datetime         timestamptz not null default now()
) with (toast_tuple_target = 8160);
create index company_source_key on company_source (company_id);
create index company_source_uri on company_source (uri, create_datetime);

create table company (
    id                      varchar(255) collate "C" primary key,
    name                    varchar(255) not null unique,
    "desc"                  text,
    start_date              timestamptz,
    status                  varchar(255),
    legal_person            varchar(255),
    unified_code            varchar(255),
    web_site                text,
    insurance_num           int4,
    self_risk               int4,
    union_risk              int4,
    address                 text,
    scope                   text,
    tax_no                  varchar(255),
    industry                varchar(255),
    license_number          varchar(255),
    longitude               numeric(16, 13),
    latitude                numeric(16, 13),
    source_url              text,
    source_platform         varchar(255),
    source_record_id        varchar(255),
    source_refresh_datetime timestamptz,
    reg_capital_value       numeric(17, 2),
    reg_capital_currency    varchar(255),
    paidin_capital_value    numeric(17, 2),
    paidin_capital_currency varchar(255),
    uri                     varchar(255) collate "C" not null,
    publish_datetime        timestamptz not null,
    create_datetime         timestamptz not null default now(),
    update_datetime         timestamptz not null default now()
) with (toast_tuple_target = 8160);

-- With its default sample, analysing these four costs PostgreSQL a third as much as filling them.
do $$
declare c record;
begin
    for c in select attrelid::regclass as wide, attname from pg_attribute
        where attrelid = any ('{job_source, job, company_source, company}'::regclass[]) and attnum > 0
    loop
        execute format('alter table %s alter %I set statistics 20', c.wide, c.attname);
    end loop;
end
$$;

create table tag (
    id              varchar(255) collate "C" primary key,
    name            text not null,
    create_datetime timestamptz not null default now(),
    update_datetime timestamptz not null default now()
);

-- Tags have no foreign key to their job or company, which need not exist.
create table job_tag_source (
    id               varchar(255) collate "C" primary key,
    job_id           varchar(255) collate "C" not null,
    tag_id           varchar(255) collate "C", -- null for an empty list
    tag_name         text,
    seq              int4,
    uri              varchar(255) collate "C" not null,
    publish_datetime timestamptz not null,
    create_datetime  timestamptz not null default now(),
    update_datetime  timestamptz not null default now()
);
create index job_tag_source_key on job_tag_source (job_id);
create index job_tag_source_uri on job_tag_source (uri);
create index job_tag_source_tag on job_tag_source (tag_id);

create table job_tag (
    id              varchar(255) collate "C" primary key,
    job_id          varchar(255) collate "C" not null,
    tag_id          varchar(255) collate "C" not null references tag,
    seq             int4 not null,
    uri             varchar(255) collate "C" not null,
    create_datetime timestamptz not null default now(),
    update_datetime timestamptz not null default now()
);
create unique index job_tag_key on job_tag (job_id, tag_id);
create index job_tag_tag on job_tag (tag_id);

create table company_tag_source (
    id               varchar(255) collate "C" primary key,
    company_id       varchar(255) collate "C" not null,
    company_name     varchar(255) not null,
    tag_id           varchar(255) collate "C", -- null for an empty list
    tag_name         text,
    seq              int4,
    uri              varchar(255) collate "C" not null,
    publish_datetime timestamptz not null,
    create_datetime  timestamptz not null default now(),
    update_datetime  timestamptz not null default now()
);
create index company_tag_source_key on company_tag_source (company_id);
create index company_tag_source_uri on company_tag_source (uri);
create index company_tag_source_tag on company_tag_source (tag_id);

create table company_tag (
    id              varchar(255) collate "C" primary key,
    company_id      varchar(255) collate "C" not null,
    company_name    varchar(255) not null,
    tag_id          varchar(255) collate "C" not null references tag,
    seq             int4 not null,
    uri             varchar(255) collate "C" not null,
    create_datetime timestamptz not null default now(),
    update_datetime timestamptz not null default now()
);
create unique index company_tag_key on company_tag (company_id, tag_id);
create index company_tag_tag on company_tag (tag_id);
