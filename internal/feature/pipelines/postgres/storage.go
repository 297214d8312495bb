package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

// readStorage gives a pipeline.Storage as JSON, from one snapshot of the catalogue. A catalogue row's xmin is the transaction that
// last wrote it, and outlasts VACUUM. So it also shows a change that has since been undone, which the row's values would not.
const readStorage = `
	with recursive tree (oid, attached) as (
		select $1::text::oid, '{}'::int8[]
		union all select inhrelid, attached || pg_inherits.xmin::text::int8 from tree join pg_inherits on inhparent = tree.oid
	), used (number, type) as (
		select attnum, atttypid from pg_attribute where attrelid = $1::text::oid and attnum > 0 and not attisdropped
		union
		select number, held.type from used join pg_type t on t.oid = used.type, lateral (
			select t.typbasetype union all select t.typelem
			union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
			union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)) held (type)
		where held.type <> 0)
	select json_build_object(
		'at', pg_current_wal_insert_lsn() - '0/0',
		'publication', (
			select member.oid || ' ' || ` + publicationVersion + ` from pg_publication p join pg_publication_rel member on prpubid = p.oid
			where pubname = $2 and prrelid = c.oid),
		'key', $3::text, 'partitioned', relkind = 'p', 'toast', nullif(reltoastrelid, 0)::text, 'last_number', relnatts,
		'parts', (
			select json_object_agg(oid, json_build_object('file', relfilenode::text, 'attached', attached))
			from tree join pg_class using (oid) where relkind <> 'p'),
		'columns', (
			select json_object_agg(attnum, json_build_object(
				'version', a.xmin::text::int8,
				'default', (select oid::text from pg_attrdef where adrelid = c.oid and adnum = attnum),
				'definition', concat_ws(' ',
					(select oid from pg_attrdef where attgenerated <> '' and adrelid = c.oid and adnum = attnum),
					(select md5(string_agg(concat_ws(' ', field.attrelid, field.attnum, field.atttypid), ',' order by field.attrelid, field.attnum))
						from used join pg_type t on t.oid = used.type join pg_attribute field on field.attrelid = t.typrelid and field.attnum > 0
						where number = a.attnum)),
				'labels', (select json_object_agg(e.oid, e.xmin::text::int8) from used join pg_enum e on enumtypid = used.type where number = attnum)))
			from pg_attribute a where attrelid = c.oid and attnum > 0 and not attisdropped))
	from pg_class c where oid = $1::text::oid`

func (s *source) storageOf(ctx context.Context, r relation) (storage *pipeline.Storage, err error) {
	err = s.pool.QueryRow(ctx, readStorage, r.ID, s.slot, r.KeyID).Scan(&storage)
	return storage, err
}

// conditionOf is the WHERE clause for a subset. Partitions are selected by their bounds, so that the others are not read.
func conditionOf(ctx context.Context, conn *pgx.Conn, subset pipeline.Subset) (string, error) {
	if !subset.Partial() {
		return "true", nil
	}
	rows, _ := conn.Query(ctx, `
		select coalesce(pg_get_partition_constraintdef(oid), 'true') from pg_class where oid = any ($1::text[]::oid[]) and relispartition`, subset.Parts)
	conditions, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return "", err
	}
	if len(subset.Having) > 0 {
		conditions = append(conditions, "num_nonnulls("+connect.QuoteNames(subset.Having)+") > 0")
	}
	for _, name := range slices.Sorted(maps.Keys(subset.Labels)) {
		rows, _ := conn.Query(ctx, `select enumlabel::text from pg_enum where oid = any ($1::text[]::oid[])`, subset.Labels[name])
		labels, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			return "", err
		}
		for _, label := range labels {
			// The text of an array, a composite or a range holds a label as it is, up to its first quote or backslash.
			if i := strings.IndexAny(label, `"\`); i >= 0 {
				label = label[:i]
			}
			conditions = append(conditions, "strpos("+connect.QuoteName(name)+"::text, "+connect.QuoteText(label)+") > 0")
		}
	}
	return "(" + strings.Join(append(conditions, "false"), " or ") + ")", nil
}
