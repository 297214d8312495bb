-- What an import or an edit says, beyond its source rows. A dated archive has no row here, and says something of every column.
create table source_detail (
    uri             varchar(255) collate "C" primary key,
    columns         text[] not null, -- those that it says something of
    upload_datetime timestamptz,     -- of an import; of two rows with the same dates, the later upload wins
    corrected       jsonb            -- of an edit: for each of its columns, hashes of the values that it corrects
);

-- An edit used to be a copy of the whole main row. Reduce each to the columns that it changed, with no main value changed.
set local timezone = 'UTC'; -- as when the hashes are compared
set local jit = off;
do $$
declare
    t record;
    edit record;
    nulled text;
begin
    for t in select * from (values
        ('job', 'job_id', 'publish_datetime desc, uri desc'),
        ('company', 'company_id', 'source_refresh_datetime desc nulls last, publish_datetime desc, uri desc')
    ) types (name, key, rank) loop
        -- Each cell of each source row of the keys that have edits. Place 1 is the highest-ranked row.
        execute format($q$
            create temporary table cell as
            select key, ranked.uri, place, published, ranked.uri like 'data://%%@system-ui/%%' as is_edit, is_full, c.name,
                case c.name when 'is_full_company_name' then is_full::text else c.value end as value, main.cells ->> c.name as shown
            from (
                select %2$I::text as key, uri::text, publish_datetime as published, to_jsonb(s) as cells,
                    row_number() over (partition by %2$I order by %3$s) as place
                from %4$I s where %2$I in (select %2$I from %4$I where uri like 'data://%%@system-ui/%%')
            ) ranked,
                lateral (select to_jsonb(m) as cells from %1$I m where m.id = key offset 0) main,
                coalesce(ranked.cells ->> 'is_full_company_name' = 'true' and ranked.cells ->> 'company_name' is not null, false) is_full,
                jsonb_each_text(ranked.cells - array['id', %2$L, 'uri', 'publish_datetime', 'create_datetime', 'update_datetime']) c (name, value)
            $q$, t.name, t.key, t.rank, t.name || '_source');
        create index on cell (key, name, place);
        analyze cell;

        -- A cell was edited if it differs from what the rows below it gave, by the rules of that release.
        create temporary table edited as
        select * from (
            select e.*, name in ('company_name', 'is_full_company_name', 'first_scan_datetime') as has_own_rule, case name
                when 'company_name' then (
                    select value from cell b where (b.key, b.name) = (e.key, e.name) and b.place > e.place order by is_full desc, place limit 1)
                when 'is_full_company_name' then (
                    select coalesce(bool_or(is_full), false)::text from cell b where (b.key, b.name) = (e.key, e.name) and b.place > e.place)
                when 'first_scan_datetime' then (
                    select min(value collate "C") from cell b where (b.key, b.name) = (e.key, e.name) and b.place > e.place and value collate "C" >= '2000')
                else (select value from cell b where (b.key, b.name) = (e.key, e.name) and b.place > e.place order by place limit 1)
            end as before
            from cell e where is_edit
        ) compared where value is distinct from before
            or name = 'source_refresh_datetime' -- it ranks the edit
            or name = 'company_name' and is_full and not exists ( -- it declared the name to be the full one
                select from cell b where (b.key, b.name) = (compared.key, compared.name) and b.place > compared.place and b.is_full);
        create index on edited (uri);
        create index on edited (key, name);
        analyze edited;

        -- A value that the main row shows goes on standing against every file that is there. One that a file has replaced
        -- corrects no value, so any later file ends it. A column with its own rule may have lost to an earlier file instead.
        insert into source_detail (uri, columns, corrected)
        select uri, array(select jsonb_object_keys(corrected)), corrected from (
            select uri, coalesce((
                select jsonb_object_agg(name, array(
                    select distinct encode(sha256(convert_to(e.key || '_' || coalesce(value, ''), 'UTF8')), 'hex') from (
                        select e.before as value
                        union select before from edited earlier where (earlier.key, earlier.name) = (e.key, e.name) and earlier.place > e.place
                        union select value from cell f where (f.key, f.name) = (e.key, e.name) and not f.is_edit
                            and (f.published >= e.published or f.place < e.place)
                    ) corrects where e.value is not distinct from e.shown))
                from edited e where e.uri = edits.uri and (not has_own_rule or value is not distinct from shown)), '{}') as corrected
            from (select distinct uri from cell where is_edit) edits
        ) details;

        for edit in select distinct uri, key from cell where is_edit loop
            select string_agg(format('%I = null', name), ', ') into nulled from cell c
            where c.key = edit.key and c.uri = edit.uri and (t.name, name) <> ('company', 'name')
                and not exists (select from edited where edited.uri = c.uri and edited.name = c.name);
            if nulled is not null then
                execute format('update %I set %s where uri = $1', t.name || '_source', nulled) using edit.uri;
            end if;
        end loop;
        drop table cell, edited;
    end loop;
end
$$;
