package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// targetTable is a table as the target's catalogue describes it.
type targetTable struct {
	columns []targetColumn
	// keys are the columns of each unique index that an upsert can use, sorted and joined.
	keys []string
	// primary is the name of its primary key, if it has one, and primaryKey that one's columns.
	primary    string
	primaryKey []string
	// comment is its comment, which says whether a pipeline made it.
	comment string
	// lacking are the privileges that the pipeline has not.
	lacking []string
	// referrers are the other tables that have a foreign key to it, as schema.table. Deleting its rows changes those in cascades.
	referrers, cascades []string
}

func (t *targetTable) column(name string) (targetColumn, bool) {
	i := slices.IndexFunc(t.columns, func(c targetColumn) bool { return c.Name == name })
	if i < 0 {
		return targetColumn{}, false
	}
	return t.columns[i], true
}

func (t *targetTable) hasKey(l layout) bool {
	return slices.Contains(t.keys, strings.Join(slices.Sorted(slices.Values(l.keyNames())), "\t"))
}

func ownerComment(pipeline string) string {
	return "Kept by Sluice's pipeline/" + strings.ToLower(pipeline)
}

// inspect returns nil for a table that is not there.
func (t *target) inspect(ctx context.Context, name string) (*targetTable, error) {
	var (
		table targetTable
		oid   uint32
	)
	err := t.QueryRow(ctx, `
		select pg_class.oid, coalesce(obj_description(pg_class.oid, 'pg_class'), ''),
			array(select privilege from unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) privilege where not has_table_privilege(pg_class.oid, privilege)),
			array(
				select (select string_agg(attname, E'\t' order by attname collate "C") from pg_attribute where attrelid = indrelid and attnum = any (indkey[:indnkeyatts - 1]))
				from pg_index where indrelid = pg_class.oid and indisunique and indimmediate and indisvalid and indpred is null and indexprs is null),
			coalesce(conname, ''), array(select attname::text from pg_attribute where attrelid = conrelid and attnum = any (conkey)),
			coalesce(referrers, '{}'), coalesce(cascades, '{}')
		from pg_class join pg_namespace on pg_namespace.oid = relnamespace left join pg_constraint on conrelid = pg_class.oid and contype = 'p'
			cross join lateral (
				select array_agg(distinct name) as referrers, array_agg(distinct name) filter (where action not in ('a', 'r')) as cascades from (
					select n.nspname || '.' || c.relname, k.confdeltype
					from pg_depend d join pg_constraint k on k.oid = d.objid join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace
					where d.refclassid = 'pg_class'::regclass and d.refobjid = pg_class.oid and d.classid = 'pg_constraint'::regclass
						and k.confrelid = pg_class.oid and k.conrelid <> k.confrelid and k.conparentid = 0) keys (name, action)) referring
		where nspname = $1 and relname = $2`,
		t.route.Schema, name).Scan(&oid, &table.comment, &table.lacking, &table.keys, &table.primary, &table.primaryKey, &table.referrers, &table.cascades)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil //nolint:nilnil // as it says
	}
	if err == nil {
		rows, _ := t.Query(ctx, `
			select attname::text, format_type(base.oid, base.modifier), format_type(base.oid, -1) from pg_attribute, lateral (
				with recursive under (oid, modifier) as (
					select atttypid, atttypmod union all select typbasetype, typtypmod from under join pg_type using (oid) where typtype = 'd')
				select under.* from under join pg_type using (oid) where typtype <> 'd') base
			where attrelid = $1 and attnum > 0 and not attisdropped order by attnum`, oid)
		table.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[targetColumn])
	}
	return &table, wrap("the target", err)
}

// checkTypes refuses a column whose type the target does not know.
func (t *target) checkTypes(ctx context.Context, columns []targetColumn) error {
	types := make([]string, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	var unknown int
	err := t.QueryRow(ctx, `select coalesce(min(place), 0) from unnest($1::text[]) with ordinality types (name, place) where to_regtype(name) is null`,
		types).Scan(&unknown)
	if err != nil || unknown == 0 {
		return wrap("the target", err)
	}
	return fault.Invalid.New("the column %s cannot be mapped: the target lacks its type, %s. Create that there, or leave the column out "+
		"with columns: {%[1]s: null}", columns[unknown-1].Name, types[unknown-1])
}

// shapeTable makes a feed's table, or adds the columns that it lacks, and lays the feed out for it. With retype, a table
// that the pipeline has made and emptied follows the source's types and its key too.
func (t *target) shapeTable(ctx context.Context, f *feed, note string, retype bool) error {
	l := f.wanted()
	table, err := t.inspect(ctx, f.to)
	if err != nil {
		return err
	}
	var statement string
	if table == nil {
		statement, err = t.creation(ctx, f, l, note)
	} else {
		statement, err = t.alteration(ctx, f, l, table, retype && table.comment == note, table.comment == note)
	}
	if err == nil && statement != "" {
		if err = t.exec(ctx, statement); err == nil {
			table, err = t.inspect(ctx, f.to)
		}
	}
	if err != nil {
		return err
	}
	return f.layOut(l, table, t.route.Schema+"."+f.to)
}

func definition(c targetColumn) string {
	if c.Name == deletedColumn {
		return deletedColumn + " boolean not null default false"
	}
	return connect.QuoteName(c.Name) + " " + c.Type
}

func (t *target) creation(ctx context.Context, f *feed, l layout, note string) (string, error) {
	var parts []string
	for _, c := range l.columns {
		parts = append(parts, definition(c))
	}
	if l.key != nil {
		parts = append(parts, "primary key ("+connect.QuoteNames(l.keyNames())+")")
	}
	return fmt.Sprintf(`create table %s (%s); comment on table %[1]s is %[3]s`, t.name(f.to), strings.Join(parts, ", "), connect.QuoteText(note)),
		t.checkTypes(ctx, l.columns)
}

func (t *target) alteration(ctx context.Context, f *feed, l layout, table *targetTable, retype, own bool) (string, error) {
	var (
		parts []string
		typed []targetColumn
	)
	for i, c := range l.columns {
		switch has, there := table.column(c.Name); {
		case !there && i < len(l.copied) && !f.spec.appliesDDL():
			return "", fault.Invalid.New("%s.%s lacks the column %s, and applyDDL is off: add it, or leave it out with columns: {%s: null}",
				t.route.Schema, f.to, c.Name, l.copied[i].Name)
		case !there:
			parts, typed = append(parts, "add "+definition(c)), append(typed, c)
		case retype && has.Type != c.Type:
			parts, typed = append(parts, fmt.Sprintf("alter %s type %s using null", connect.QuoteName(c.Name), c.Type)), append(typed, c)
		}
	}
	if own && (retype || f.grouped()) && table.rekeyed(l) {
		parts = append(parts, table.rekeying(l, retype)...)
	}
	if parts == nil {
		return "", nil
	}
	return "alter table " + t.name(f.to) + " " + strings.Join(parts, ", "), t.checkTypes(ctx, typed)
}

func (t *targetTable) rekeyed(l layout) bool {
	return l.key != nil && !t.hasKey(l) || l.key == nil && t.primary != ""
}

// rekeying makes the key only unique in a table that still has rows: those from before it was a group lack a part of it.
func (t *targetTable) rekeying(l layout, empty bool) (parts []string) {
	if t.primary != "" {
		parts = append(parts, "drop constraint "+connect.QuoteName(t.primary))
	}
	for _, name := range t.primaryKey {
		if !slices.Contains(l.keyNames(), name) {
			parts = append(parts, "alter "+connect.QuoteName(name)+" drop not null")
		}
	}
	switch {
	case l.key == nil:
		return parts
	case empty:
		return append(parts, "add primary key ("+connect.QuoteNames(l.keyNames())+")")
	}
	return append(parts, "add unique ("+connect.QuoteNames(l.keyNames())+")")
}

// layOut sets the feed's layout. It refuses a table that lacks the key or a privilege, or whose types would change values.
func (f *feed) layOut(l layout, table *targetTable, name string) error {
	if len(table.lacking) > 0 {
		return fault.Forbidden.New("the target's user may not change %s: grant it %s", name, strings.Join(table.lacking, ", "))
	}
	if f.upserts() && !table.hasKey(l) {
		return fault.Invalid.New("%s has no primary key or unique index on (%s): add one, or drop the table for the pipeline to make it",
			name, strings.Join(l.keyNames(), ", "))
	}
	for i, c := range l.columns {
		has, there := table.column(c.Name)
		if !there {
			return fault.Invalid.New("%s lacks the column %s", name, c.Name)
		}
		from, to := parseType(c.Type), parseType(has.Type)
		if rounds(from, to) {
			return fault.Invalid.New("the column %s of %s is of the type %s, which would round or change a %s: alter it to that", c.Name, name, has.Type, c.Type)
		}
		has.limit = limitOf(from, to)
		l.columns[i] = has
	}
	f.layout = l
	return nil
}

// ownRows is the SQL condition for the rows of a feed's table that are not another shard's.
func (f *feed) ownRows() string {
	if f.grouped() {
		return shardColumn + " = " + connect.QuoteText(f.from)
	}
	return "true"
}

// empty applies onDelete to all rows of some feeds. It uses one statement, because foreign keys are checked at a statement's
// end. TRUNCATE would block readers, and show an empty table to those with an older snapshot.
func (t *target) empty(ctx context.Context, feeds ...*feed) error {
	var parts []string
	for i, f := range feeds {
		where := f.ownRows()
		switch {
		case f.marks():
			parts = append(parts, fmt.Sprintf(`t%d as (update %s set %s = true where not %[3]s and %s)`, i, t.name(f.to), deletedColumn, where))
		case f.keeps():
			continue
		default:
			parts = append(parts, fmt.Sprintf(`t%d as (delete from %s where %s)`, i, t.name(f.to), where))
		}
		if err := t.dropRejected(ctx, f); err != nil {
			return err
		}
	}
	if parts == nil {
		return nil
	}
	return t.exec(ctx, `with `+strings.Join(parts, ", ")+` select`)
}

// dropRejected drops all of a feed's rejected rows.
func (t *target) dropRejected(ctx context.Context, f *feed) error {
	clear(f.rejected)
	return t.exec(ctx, `delete from `+t.name(rejectedTable)+` where pipeline = $1 and feed = $2`, t.route.ID, f.name)
}
