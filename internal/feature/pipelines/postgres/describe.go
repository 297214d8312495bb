package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// relation is what the catalogue says of a table.
type relation struct {
	ID, Name                     string
	Table, Partitioned           bool
	Logged, Readable             bool
	Inherited, Filtered, HasKeys bool
	Key                          []string
	// KeyIndex is the one that Key is from. KeyID is that of its constraint, or else its own, and Primary says that it is the primary key.
	KeyIndex, KeyID string
	Primary         bool
	// Unidentified is a table or partition whose updates the log could not name, or "".
	Unidentified string
	// Misidentified is a partition whose replica identity lacks a column of the key.
	Misidentified string
	// Overidentified is one whose replica identity is all its columns, on a server that then wants the generated ones published.
	Overidentified string
	// Published says that the pipeline's publication has it, and Narrowed that it has only some of its rows or columns.
	Published, Narrowed bool
	// Whole says that the publication, if there is one, has all kinds of change.
	Whole bool
	// Ancestor is a table in the publication that it is a partition of.
	Ancestor string
}

// descendants is SQL for the oids of the table c and of all its partitions. pg_partition_tree would lock the partitions without
// their table, and could deadlock with the owner's DDL.
const descendants = `with recursive tree (oid) as (select c.oid union all select inhrelid from tree join pg_inherits on inhparent = tree.oid) table tree`

// describeRelations gives a relation for each table, with $1 as the publication. The key is the replica identity, or else the primary
// key, or else any index that could be either. A partitioned table's own replica identity counts for nothing: the log uses each partition's.
const describeRelations = `
	select c.oid::text, c.oid::regclass::text, c.relkind in ('r', 'p'), c.relkind = 'p',
		not exists (select from pg_class part where part.oid = any (leaves) and (part.relpersistence <> 'p' or part.relkind <> 'r')),
		has_schema_privilege(n.oid, 'usage') and has_any_column_privilege(c.oid, 'select'),
		c.relkind = 'r' and exists (select from pg_inherits where inhparent = c.oid), row_security_active(c.oid),
		key.columns is not null, coalesce(key.columns, '{}'), coalesce(key.name, ''),
		coalesce((select min(oid) from pg_constraint where conrelid = c.oid and conindid = key.id and contype in ('p', 'u')), key.id, 0)::text,
		coalesce(key.is_primary, false),
		coalesce((
			select min(part.oid::regclass::text) from pg_class part where part.oid = any (leaves) and part.relreplident <> 'f' and not exists (
				select from pg_index where indrelid = part.oid and indimmediate and indisvalid
					and (part.relreplident = 'd' and indisprimary or part.relreplident = 'i' and indisreplident))), ''),
		coalesce((
			select min(indrelid::regclass::text) from pg_index where indrelid = any (leaves) and indisreplident and not key.columns <@ array(
				select attname::text from pg_attribute where attrelid = indrelid and attnum = any (indkey[:indnkeyatts - 1]))), ''),
		coalesce((
			select min(part.oid::regclass::text) from pg_class part join pg_attribute on attrelid = part.oid
			where part.oid = any (leaves) and part.relreplident = 'f' and attgenerated <> '' and not attisdropped
				and current_setting('server_version_num')::int >= 180000), ''),
		member.oid is not null, coalesce(to_jsonb(member) ->> 'prqual', to_jsonb(member) ->> 'prattrs') is not null, -- version 14 has neither
		` + wholePublication + `,
		coalesce((
			select min(prrelid::regclass::text) from pg_partition_ancestors(c.oid) join pg_publication_rel on prrelid = relid
			where prpubid = p.oid and relid <> c.oid), '')
	from pg_class c join pg_namespace n on n.oid = c.relnamespace
		left join pg_publication p on pubname = $1 left join pg_publication_rel member on prpubid = p.oid and prrelid = c.oid
		cross join lateral (
			select case c.relkind when 'p' then array(select oid from (` + descendants + `) tree join pg_class using (oid) where relkind <> 'p')
				else array[c.oid] end) tree (leaves)
		left join lateral (
			select array_agg(attname::text order by place) as columns, (select quote_ident(relname) from pg_class where oid = indexrelid) as name,
				indexrelid as id, indisprimary as is_primary
			from pg_index, unnest(indkey[:indnkeyatts - 1]) with ordinality keys (number, place), pg_attribute
			where indrelid = c.oid and indisunique and indimmediate and indisvalid and indpred is null and indexprs is null
				and attrelid = c.oid and attnum = number
			group by indexrelid, indisreplident, indisprimary having bool_and(attnotnull)
			order by indisreplident and c.relkind <> 'p' desc, indisprimary desc, indexrelid limit 1) key on true`

// A name that is spelled exactly wins over one in another letter case.
const findRelation = describeRelations + `
	where c.oid = (
		select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
		where relkind in ('r', 'p', 'v', 'm', 'f')
			and (lower(relname) = lower($2) and pg_table_is_visible(c.oid) or lower(nspname || '.' || relname) = lower($2))
		order by $2 in (relname::text, nspname || '.' || relname) desc, c.oid limit 1)`

var errNoTable = fault.NotFound.New("the source has no such table: one outside the search path is named as schema.table")

func (s *source) Describe(ctx context.Context, table string) (*pipeline.Shape, error) {
	rows, _ := s.pool.Query(ctx, findRelation, s.slot, table)
	r, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[relation])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, errNoTable
	case err != nil:
		return nil, err
	case !r.Readable:
		return nil, fault.Forbidden.New("the source's user may not read it: grant it SELECT on %s, and USAGE on its schema", r.Name)
	}
	shape := &pipeline.Shape{Name: table, ID: r.ID}
	if r.HasKeys {
		shape.Key = r.Key
	}
	rows, _ = s.pool.Query(ctx, `
		select attname::text, attnum, atttypid, atttypmod, attgenerated <> '', not has_column_privilege(attrelid, attnum, 'select')
		from pg_attribute where attrelid = $1::text::oid and attnum > 0 and not attisdropped order by attnum`, r.ID)
	attributes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
	if err != nil {
		return nil, err
	}
	if shape.Columns, err = s.columnsOf(ctx, attributes); err != nil {
		return nil, err
	}
	if s.slot == "" { // row security, also that behind a view, is refused here, before anything is written
		_, err = s.prepare(ctx, r.Name)
		return shape, err
	}
	if shape.Unfit, shape.Unsubscribed = r.unfit(shape, s.slot), r.unsubscribed(s.slot); shape.Unfit != "" {
		return shape, nil
	}
	if shape.Storage, err = s.storageOf(ctx, r); errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoTable
	}
	return shape, err
}

const copyIt = "copy it in the mode full"

func (r relation) unfit(shape *pipeline.Shape, publication string) string {
	switch {
	case !r.Table || !r.Logged:
		return "the log has no changes of views, or of foreign or unlogged tables: " + copyIt
	case r.Inherited:
		return "other tables inherit from it, and the log has their changes apart: name those, or " + copyIt
	case r.Filtered:
		return "row security hides rows from the source's user: give that user BYPASSRLS"
	case !r.HasKeys:
		return "it has no key, by which to find a row again: give it a primary key that is not deferrable, or " + copyIt
	case r.writeHazard() != "":
		return r.writeHazard() + ", or " + copyIt
	case r.Misidentified != "":
		return fmt.Sprintf("the replica identity of %s lacks the key (%s), so the log would not say which row was deleted: run ALTER TABLE %[1]s "+
			"REPLICA IDENTITY DEFAULT, or %[3]s", r.Misidentified, strings.Join(r.Key, ", "), copyIt)
	case slices.ContainsFunc(shape.Columns, func(c pipeline.Column) bool { return c.Unlogged && slices.Contains(r.Key, c.Name) }):
		return "its key has a generated column, which the log lacks: " + copyIt
	case !r.Whole:
		return leavesOut(publication)
	case r.Narrowed:
		return fmt.Sprintf("the publication has only some of its rows or columns: run ALTER PUBLICATION %s DROP TABLE %s, and add it without a "+
			"WHERE or a list of columns", publication, r.Name)
	}
	return ""
}

// writeHazard says why the table's owner could not write to it while it is published, and the remedy, or is "".
func (r relation) writeHazard() string {
	identity := "USING INDEX " + r.KeyIndex
	if r.Partitioned {
		identity = "DEFAULT"
	}
	switch {
	case r.Partitioned && !r.Primary: // a new partition takes its table's primary key, but never its replica identity
		return fmt.Sprintf("it has no primary key, so a new partition would have no replica identity, and publishing it would make that partition's "+
			"updates fail: run ALTER TABLE %s ADD PRIMARY KEY (%s)", r.Name, connect.QuoteNames(r.Key))
	case r.Unidentified != "":
		return fmt.Sprintf("%s has no replica identity, and publishing it would make its updates fail: run ALTER TABLE %[1]s REPLICA IDENTITY %s",
			r.Unidentified, identity)
	case r.Overidentified != "":
		return fmt.Sprintf("%s has a generated column and REPLICA IDENTITY FULL, and publishing it would make its updates fail: run ALTER TABLE %[1]s "+
			"REPLICA IDENTITY %s", r.Overidentified, identity)
	}
	return ""
}

func (r relation) unsubscribed(publication string) string {
	switch {
	case !r.Published:
		return "it has been taken out of the publication " + publication
	case r.Ancestor != "":
		return "it is a partition of " + r.Ancestor + ", and the log gives its changes as that table's: a second copy needs a pipeline of its own"
	}
	return ""
}

type attribute struct {
	Name              string
	Number            int
	Type              uint32
	Modifier          int32
	Generated, Denied bool
}

// A domain becomes the type under it, and an enum text. Any other type keeps its name, for the target to have too.
const mapTypes = `
	with recursive under (place, oid, modifier, many) as (
		select place, oid, modifier, false from unnest($1::oid[], $2::int4[]) with ordinality given (oid, modifier, place)
		union all
		select place, case typtype when 'd' then typbasetype else typelem end, case typtype when 'd' then typtypmod else modifier end, many or typtype <> 'd'
		from under join pg_type using (oid) where typtype = 'd' or typcategory = 'A' and typinput = 'array_in'::regproc and typlen = -1 and not many)
	select format_type(given.oid, given.modifier), coalesce((
		select case
			when typtype = 'e' or typtype = 'p' or typname ~ '^reg' and typnamespace = 'pg_catalog'::regnamespace then 'text'
			else format_type(oid, modifier) end || case when many then '[]' else '' end
		from under join pg_type using (oid) where under.place = given.place and typtype <> 'd' order by many desc limit 1), 'text')
	from unnest($1::oid[], $2::int4[]) with ordinality given (oid, modifier, place) order by place`

func (s *source) columnsOf(ctx context.Context, attributes []attribute) ([]pipeline.Column, error) {
	columns, types, modifiers := make([]pipeline.Column, len(attributes)), make([]uint32, len(attributes)), make([]int32, len(attributes))
	for i, a := range attributes {
		columns[i], types[i], modifiers[i] = pipeline.Column{Name: a.Name, Number: a.Number, Unlogged: a.Generated}, a.Type, a.Modifier
		if a.Denied {
			columns[i].Unfit = "the source's user may not read it"
		}
	}
	rows, _ := s.pool.Query(ctx, mapTypes, types, modifiers)
	defer rows.Close()
	for i := 0; rows.Next(); i++ {
		if err := rows.Scan(&columns[i].Native, &columns[i].Type); err != nil {
			return nil, err
		}
	}
	return columns, rows.Err()
}

func (s *source) DescribeQuery(ctx context.Context, query string) (*pipeline.Shape, error) {
	shape := &pipeline.Shape{Query: strings.TrimRight(query, "; \t\r\n")}
	// As it will be read, so that what is not one whole query is refused here.
	described, err := s.prepare(ctx, shape.Subquery())
	if err != nil {
		return nil, err
	}
	attributes := make([]attribute, len(described.Fields))
	for i, field := range described.Fields {
		attributes[i] = attribute{Name: field.Name, Type: field.DataTypeOID, Modifier: field.TypeModifier}
	}
	shape.Columns, err = s.columnsOf(ctx, attributes)
	return shape, err
}

// prepare has the server parse and rewrite a read of a relation, without running it.
func (s *source) prepare(ctx context.Context, relation string) (described *pgconn.StatementDescription, err error) {
	err = s.Inspect(ctx, func(conn *pgx.Conn) error {
		described, err = conn.PgConn().Prepare(ctx, "", `select * from `+relation, nil)
		return err
	})
	return described, pipeline.Blame(err)
}
