package tables_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

// oldRules writes source rows, edits and main rows as the first release did, for the columns that these tests use.
const oldRules = `
	create procedure recompute(key text) language sql as $$
		delete from job where id = key;
		insert into job (id, name, boss_name, salary_min, company_name, is_full_company_name, first_scan_datetime, uri, publish_datetime)
		select key, name, boss_name, salary_min, coalesce(full_name, company_name), full_name is not null, scan, uri, publish_datetime
		from (select * from job_source where job_id = key order by publish_datetime desc, uri desc limit 1) winner, (
			select (array_agg(company_name order by publish_datetime desc, uri desc)
					filter (where is_full_company_name and company_name is not null))[1] as full_name,
				min(first_scan_datetime) filter (where first_scan_datetime >= '2000-01-01Z') as scan
			from job_source where job_id = key) overall;
		delete from company where id = key;
		insert into company (id, name, status, start_date, source_refresh_datetime, uri, publish_datetime)
		select key, name, status, start_date, source_refresh_datetime, uri, publish_datetime from company_source where company_id = key
		order by source_refresh_datetime desc nulls last, publish_datetime desc, uri desc limit 1
	$$;
	create procedure add(kind text, key text, uri text, day int, cells jsonb) language plpgsql as $$
	declare copied jsonb = '{}'; at timestamptz = '2025-01-01Z'::timestamptz + day * interval '24 hours';
	begin
		if uri like '%@system-ui/%' then
			execute format('select to_jsonb(main) from %I main where id = $1', kind) into copied using key;
			cells = cells || jsonb_build_object('source_refresh_datetime', at);
		end if;
		execute format('insert into %1$I select * from jsonb_populate_record(null::%1$I, $1)', kind || '_source')
		using jsonb_build_object('name', key) || coalesce(copied, '{}') || cells || jsonb_build_object(
			'id', key || uri, kind || '_id', key, 'uri', uri, 'publish_datetime', at, 'create_datetime', at, 'update_datetime', at);
		call recompute(key);
	end $$`

// removeSource takes the source rows of a URI out under today's rules, which recomputes the keys whether or not it has any.
func removeSource(t *testing.T, db *bun.DB, kind *record.Type, uri string) {
	keys := testbed.Value[[]string](t, db, `select id from ?`, bun.Ident(kind.Name))
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, connect.Pgx(conn, func(conn *pgx.Conn) error {
		return pgx.BeginFunc(t.Context(), conn, func(pgx.Tx) error { return merge.Remove(t.Context(), conn, kind, uri, keys) })
	}))
}

func TestAnOldEditKeepsOnlyWhatItChanged(t *testing.T) {
	t.Parallel()
	db := testbed.FirstRelease(t)
	testbed.Exec(t, db, oldRules+`;
		call add('job', 'a', 'data://al@h/1', 1, '{"name": "cook", "boss_name": "Ann Private", "salary_min": 1, "company_name": "Quay Ltd", "is_full_company_name": true}');
		call add('job', 'a', 'data://bo@system-ui/1', 2, '{"name": "chef"}');
		call add('job', 'a', 'data://cy@system-ui/1', 3, '{"salary_min": 2}')`)
	require.NoError(t, migrations.Apply(t.Context(), db))
	assert.Equal(t, []string{"{name}", "{salary_min}"}, testbed.Value[[]string](t, db, `select columns::text from sluice.source_detail order by uri`))

	// A later file that repeats the name and has a new salary.
	testbed.Exec(t, db, `call add('job', 'a', 'data://di@h/1', 4, '{"name": "cook", "salary_min": 3}')`)
	removeSource(t, db, record.Job, "data://al@h/1")
	assert.Equal(t, "chef 3.00", testbed.Value[string](t, db, `select concat_ws(' ', name, salary_min, boss_name, company_name) from job`))
	assert.NotContains(t, testbed.Value[string](t, db, `select string_agg(s::text, '') from job_source s`), "Private")
}

// The histories have files that arrive late, edits of edits, and files that were retracted after they were copied.
func TestSlowMigratingEditsChangesNoMainValue(t *testing.T) {
	t.Parallel()
	db, random := testbed.FirstRelease(t), rand.New(rand.NewPCG(1, 2))
	columns := map[string][][]string{
		"job": {
			{"name", `"x"`, `"y"`, `"z"`},
			{"salary_min", "1", "2.5"},
			{"company_name", `"Q"`, `"Quay"`, `"Weir"`},
			{"is_full_company_name", "true", "false"},
			{"first_scan_datetime", `"1970-01-01Z"`, `"2023-05-01Z"`, `"2024-05-01Z"`},
		},
		"company": {{"status", `"open"`, `"shut"`}, {"start_date", `"2001-01-01Z"`, `"2002-01-01Z"`}, {"source_refresh_datetime", `"2020-01-01Z"`, `"2025-01-05Z"`, `"2025-02-01Z"`}},
	}
	var script strings.Builder
	for n := range 600 {
		kind := []string{"job", "job", "company"}[n%3]
		for day := range 1 + random.IntN(7) {
			uri, published, isEdit := fmt.Sprintf("data://al@h/%d/%d", n, day), random.IntN(day+2), random.IntN(5) < 2
			if isEdit {
				uri, published = fmt.Sprintf("data://bo@system-ui/%d/%d", n, day), day
			}
			var cells []string
			for _, column := range columns[kind] {
				if !isEdit || random.IntN(3) == 0 {
					cells = append(cells, fmt.Sprintf("%q: %s", column[0], append([]string{"null"}, column[1:]...)[random.IntN(len(column))]))
				}
			}
			fmt.Fprintf(&script, "call add('%s', 'k%d', '%s', %d, '{%s}');\n", kind, n, uri, published, strings.Join(cells, ", "))
			if random.IntN(8) == 0 {
				fmt.Fprintf(&script, "delete from %s_source where uri = 'data://al@h/%d/%d'; call recompute('k%[2]d');\n", kind, n, random.IntN(day+1))
			}
		}
	}
	testbed.Exec(t, db, oldRules+";"+script.String())
	const mainRows = `select (to_jsonb(job) - 'update_datetime')::text from job union all select (to_jsonb(company) - 'update_datetime')::text from company order by 1`
	before := testbed.Value[[]string](t, db, mainRows)
	require.NoError(t, migrations.Apply(t.Context(), db))
	removeSource(t, db, record.Job, "none")
	removeSource(t, db, record.Company, "none")
	after := testbed.Value[[]string](t, db, mainRows)
	require.Len(t, after, len(before))
	for i := range before {
		require.JSONEq(t, before[i], after[i])
	}
	assert.Greater(t, testbed.Value[int](t, db, `select count(*) from sluice.source_detail where cardinality(columns) > 0`), 300)
}
