package merge

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/connect"
)

// columnRules are the columns of a type that do not simply come from its highest-ranked source row, the winner.
type columnRules struct {
	overall string            // aggregates over all of a key's source rows
	alone   string            // the same for a key whose only source row is the winner, which needs no sorting
	columns map[string]string // expressions over winner and overall
	// decide is the same rule for each of those columns, in Go.
	decide map[string]func(column string, ranked []*sourceRow) choice
}

var rulesByType = map[*record.Type]columnRules{
	// Listings often shorten the company's name, and real files hold scans dated 1970.
	record.Job: {
		overall: `
			(array_agg(company_name order by ` + rankOrder(record.Job) + `)
				filter (where is_full_company_name and company_name is not null))[1] as full_name,
			min(first_scan_datetime) filter (where first_scan_datetime >= '2000-01-01Z') as first_scan`,
		alone: `
			case when winner.is_full_company_name then winner.company_name end as full_name,
			case when winner.first_scan_datetime >= '2000-01-01Z' then winner.first_scan_datetime end as first_scan`,
		columns: map[string]string{
			"company_name":         `coalesce(overall.full_name, winner.company_name)`,
			"is_full_company_name": `overall.full_name is not null`,
			"first_scan_datetime":  `overall.first_scan`,
		},
		decide: map[string]func(string, []*sourceRow) choice{
			"company_name":         decideFullName,
			"is_full_company_name": decideFullName,
			"first_scan_datetime":  decideFirstScan,
		},
	},
}

// rankOrder returns the ORDER BY of the source rows of dated archives, the highest-ranked first. The column uri compares by bytes.
func rankOrder(t *record.Type) string {
	if t.Freshness != "" {
		return t.Freshness + ` desc nulls last, publish_datetime desc, uri desc`
	}
	return `publish_datetime desc, uri desc`
}

// dateOrder is the ORDER BY of source rows that are equally fresh, joined with source_detail. Of two rows with the same
// publish_datetime, the later upload wins.
const dateOrder = `publish_datetime desc, upload_datetime desc nulls last, uri desc`

// freshness returns an expression for the date that ranks a row named source before dateOrder does. A source without the type's
// freshness column ranks with the latest value of that column that had been published by then.
func freshness(t *record.Type) string {
	if t.Freshness == "" {
		return `null::timestamptz`
	}
	return fmt.Sprintf(`
		case when '%[1]s' <> all (columns) then (
			select max(%[1]s) from %[2]s earlier where earlier.%[3]s = source.%[3]s and earlier.publish_datetime <= source.publish_datetime)
		else %[1]s end`, t.Freshness, t.SourceTable(), t.Key)
}

// recompute writes the main rows of those keys that have source rows.
func recompute(ctx context.Context, conn *pgx.Conn, t *record.Type, keys []string) (Changes, error) {
	if len(keys) == 0 {
		return Changes{}, nil
	}
	var (
		changes, composed Changes
		detailed          []string
		err               error
	)
	if t.IsTag() {
		err = conn.QueryRow(ctx, mergeTagListsSQL(t), connect.Prepared, keys).Scan(&changes.Inserted, &changes.Updated)
	} else if err = conn.QueryRow(ctx, writeWinnersSQL(t), connect.Prepared, keys).Scan(&changes.Inserted, &changes.Updated, &detailed); err == nil {
		composed, err = mergeByColumn(ctx, conn, t, detailed)
	}
	if err != nil {
		return Changes{}, fmt.Errorf("merge into %s: %w", t.Name, err)
	}
	return Changes{changes.Inserted + composed.Inserted, changes.Updated + composed.Updated}, nil
}

// mainColumns returns the columns of a main row except its id, and their values as expressions over winner and overall.
func mainColumns(t *record.Type) (columns []string, values string) {
	columns = append([]string{"uri"}, t.StoredColumns()...)
	expressions := make([]string, len(columns))
	for i, column := range columns {
		expressions[i] = cmp.Or(rulesByType[t].columns[column], `winner."`+column+`"`)
	}
	return columns, strings.Join(expressions, ", ")
}

// writeWinnersSQL returns the statement that gives each job or company its highest-ranked row, except for the type's columnRules.
// It is not an upsert, which would lock, and so write to, each row that does not change. It skips the keys that have an import or
// an edit among their sources, and returns those for mergeByColumn.
func writeWinnersSQL(t *record.Type) string {
	columns, values := mainColumns(t)
	sources, overall := fmt.Sprintf(`from %s where %s = key`, t.SourceTable(), t.Key), rulesByType[t].overall
	if overall != "" {
		overall += " " + sources
	}
	// Only the rows' ctids are sorted, since the rows are wide.
	from := fmt.Sprintf(`lateral (select * from %s where ctid = (select ctid %s order by %s limit 1) offset 0) winner, lateral (select %s) overall`,
		t.SourceTable(), sources, rankOrder(t), overall)
	return fmt.Sprintf(`
		with detailed as materialized (
			select key from unnest($1::text[]) key where exists (table sluice.source_detail)
				and (select true from %[6]s source where %[7]s = key and (select true from sluice.source_detail where uri = source.uri) limit 1)),
		asked as materialized (
			select key, (select ctid from %[1]s where id = key) as place from unnest($1::text[]) key where key not in (table detailed)),
		inserted as (insert into %[1]s (id, %[2]s) select key, %[3]s from (select key from asked where place is null) keys, %[4]s returning true),
		updated as (
			update %[1]s old set (%[2]s, update_datetime) = (%[3]s, now()) from (select * from asked where place is not null) keys, %[4]s
			where old.ctid = place and (%[5]s) is distinct from (%[3]s) returning true)
		select (select count(*) from inserted), (select count(*) from updated), array(table detailed)`,
		t.Name, columnList("", columns), values, from, columnList("old.", columns), t.SourceTable(), t.Key)
}

// insertNewKeysSQL returns a faster writeWinnersSQL for the usual case: rows that this transaction has just added to a URI, and
// whose keys have no other row. The statement returns their keys.
func insertNewKeysSQL(t *record.Type) string {
	columns, values := mainColumns(t)
	return fmt.Sprintf(`
		with inserted as (
			insert into %[1]s (id, %[2]s) select winner.%[3]s, %[4]s from %[5]s winner, lateral (select %[6]s) overall
			where winner.uri = $1 and winner.create_datetime = now()
				and coalesce((select true from %[1]s where id = winner.%[3]s), (select true from %[5]s where %[3]s = winner.%[3]s offset 1 limit 1)) is null
			returning id)
		select array(select id::text from inserted)`, t.Name, columnList("", columns), t.Key, values, t.SourceTable(), rulesByType[t].alone)
}

// mergeTagListsSQL returns the statement that gives each key the union of every contributor's highest-ranked list of tags. Each
// tag comes from the highest-ranked list that has it. A key counts as inserted if it had no tags before.
func mergeTagListsSQL(t *record.Type) string {
	columns := []string{"id", t.Key, "tag_id", "seq", "uri"}
	if t.Key != t.Columns[0].Name {
		columns = append(columns, t.Columns[0].Name)
	}
	id := fmt.Sprintf(`encode(sha256(convert_to(%s || '_' || tag_id, 'UTF8')), 'hex')`, t.Key)
	return fmt.Sprintf(`
		with sources as (
			select *, rank() over (partition by %[3]s, split_part(uri, '@', 1) order by %[4]s) as place
			from %[2]s left join sluice.source_detail using (uri) where %[3]s = any ($1::text[])
		), named as (
			insert into tag (id, name) select distinct tag_id, tag_name from sources where tag_id is not null
			on conflict (id) do nothing
		), wanted as (
			select distinct on (%[3]s, tag_id) %[5]s as id, %[6]s from sources
			where place = 1 and tag_id is not null order by %[3]s, tag_id, %[4]s
		), deleted as (
			delete from %[1]s where id = any (array(
				select id from %[1]s where %[3]s = any ($1::text[]) except select id from wanted))
			returning %[3]s as key
		), written as (%[7]s returning %[3]s as key)
		select count(*) filter (where not tagged), count(*) filter (where tagged)
		from (select key from deleted union select key from written) changed,
			lateral (select exists (select from %[1]s where %[3]s = changed.key) as tagged) before`,
		t.Name, t.SourceTable(), t.Key, dateOrder, id, columnList("", columns[1:]), upsert(t.Name, columns, `select * from wanted`))
}

// deleteUnusedTags deletes those of the tags that no source row names.
func deleteUnusedTags(ctx context.Context, conn *pgx.Conn, tags []string) error {
	if len(tags) == 0 {
		return nil
	}
	_, err := conn.Exec(ctx, `
		delete from tag where id = any ($1::text[])
			and not exists (select from job_tag_source where tag_id = tag.id)
			and not exists (select from company_tag_source where tag_id = tag.id)`, tags)
	return err
}
