package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// column holds the SQL for a field of the table t.
type column struct {
	value    string // of the field's type
	compared string // the same, in the form that an index has
	cast     string // the type of the values that it is compared with
	items    string // for a list that Sluice adds: the tables and the WHERE of its items, of which compared is one
}

// attribute is a column as the catalogue has it.
type attribute struct {
	Name, Type, Category string
	// Loose is set if its collation is nondeterministic, so that different bytes can be equal.
	Loose bool
}

func (p *postgres) describe(ctx context.Context, d Dataset) error {
	attributes, err := p.attributes(ctx, d)
	if err != nil {
		return err
	}
	key := slices.IndexFunc(attributes, func(a attribute) bool { return a.Name == d.Key })
	if key < 0 {
		return noColumn("key", d.Key, d.Table, attributes)
	}
	p.key = attributes[key].asKey()
	p.fields = slices.Clone(d.Fields)
	for _, a := range attributes {
		if len(d.Fields) == 0 && a.Name != TagsField && a.Type != "bytea" {
			p.fields = append(p.fields, rule.Field{Name: a.Name, Type: a.fieldType()})
		}
	}
	for i, field := range p.fields {
		if p.columns[field.Name], err = locate(field, fmt.Sprintf("fields[%d]", i), d.Table, attributes); err != nil {
			return err
		}
	}
	if d.Connection == "" {
		p.addTags(d.Name)
	}
	return nil
}

func (p *postgres) attributes(ctx context.Context, d Dataset) ([]attribute, error) {
	var (
		oid      uint32
		readable bool
		role     string
	)
	err := p.tx.QueryRow(ctx, `
		select pg_class.oid, format('%I.%I', nspname, relname), current_user::text,
			has_any_column_privilege(pg_class.oid, 'select') and has_schema_privilege(relnamespace, 'usage')
		from pg_class join pg_namespace on pg_namespace.oid = relnamespace
		where relkind in ('r', 'p', 'v', 'm', 'f') and (relname = $1::text and pg_table_is_visible(pg_class.oid) or nspname || '.' || relname = $1)`,
		d.Table).Scan(&oid, &p.table, &role, &readable)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fault.NotFound.New("there is no table or view %s: its name counts in letter case, and may need its schema", d.Table)
	case err != nil:
		return nil, err
	case !readable && d.Connection == "" && slices.Contains(migrations.QualifiedTables(), p.table):
		return nil, fault.Forbidden.New("permission denied: %s is one of Sluice's own tables, and a dataset may read only the data tables and yours", d.Table)
	case !readable && d.Connection == "": // a grant on such a view would have the whole role refused
		return nil, fault.Forbidden.New("permission denied: the role %s may not read %s: grant it SELECT, "+
			"unless it is a view of Sluice's own tables, which no dataset may read", role, d.Table)
	case !readable:
		return nil, fault.Forbidden.New("permission denied: the role %s may not read %s: grant it SELECT", role, d.Table)
	}
	rows, err := p.tx.Query(ctx, `
		select attname::text, base.typname::text, base.typcategory::text, coalesce(not collisdeterministic, false)
		from pg_attribute left join pg_collation on pg_collation.oid = attcollation, lateral (
			with recursive under as (
				select typname, typcategory, typbasetype from pg_type where oid = atttypid
				union all select t.typname, t.typcategory, t.typbasetype from pg_type t join under on t.oid = under.typbasetype)
			select * from under where typbasetype = 0) base
		where attrelid = $1 and attnum > 0 and not attisdropped and has_column_privilege(attrelid, attnum, 'select') order by attnum`, oid)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
}

func noColumn(place, name, table string, attributes []attribute) error {
	names := make([]string, len(attributes))
	for i, a := range attributes {
		names[i] = a.Name
	}
	return NoColumn(place, name, table, names)
}

func (a attribute) sql() string { return "t." + connect.QuoteName(a.Name) }

func (a attribute) is(types ...string) bool { return slices.Contains(types, a.Type) }

func (a attribute) fieldType() rule.Type {
	switch {
	case a.is("int2", "int4", "int8", "numeric", "float4", "float8"):
		return rule.Number
	case a.is("bool"):
		return rule.Boolean
	case a.is("timestamptz", "timestamp", "date"):
		return rule.Datetime
	case a.Category == "A":
		return rule.List
	default:
		return rule.String
	}
}

func (a attribute) asKey() column {
	text := a.sql() + "::text"
	switch {
	case a.is("int2", "int4", "int8", "uuid"):
		return column{value: a.sql(), compared: a.sql(), cast: a.Type}
	case a.is("timestamptz"):
		text = "(" + a.sql() + " at time zone 'UTC')::text" // the same in every zone
	case a.Loose:
		text += ` collate "C"`
	}
	return column{value: text, compared: text, cast: "text"}
}

// locate finds a field's column, or the map column that holds it as a key.
func locate(field rule.Field, place, table string, attributes []attribute) (column, error) {
	name := cmp.Or(field.Column, field.Name)
	if i := slices.IndexFunc(attributes, func(a attribute) bool { return a.Name == name }); i >= 0 {
		return attributes[i].as(field, place)
	}
	path := strings.Split(name, ".")
	i := slices.IndexFunc(attributes, func(a attribute) bool { return a.Name == path[0] && a.is("json", "jsonb", "hstore") })
	if i < 0 {
		return column{}, noColumn(place+".column", name, table, attributes)
	}
	value := attributes[i].sql() + "::jsonb"
	for _, key := range path[1:] {
		value += " -> " + connect.QuoteText(key)
	}
	return fromJSON(field.Type, "("+value+")"), nil
}

// as reads a column as a field's type.
func (a attribute) as(field rule.Field, place string) (column, error) {
	value, own := a.sql(), a.fieldType()
	switch {
	case a.is("json", "jsonb"):
		return fromJSON(field.Type, value+"::jsonb"), nil
	case field.Type == rule.String && a.Loose, own == rule.String && field.Type != own:
		return fromText(field.Type, `(`+value+`::text collate "C")`), nil
	case field.Type == rule.String:
		return fromText(field.Type, value+"::text"), nil
	case field.Type == rule.Boolean && own == rule.Number:
		return plain("("+value+" <> 0)", "bool"), nil
	case field.Type != own:
		return column{}, Mismatch(place+".type", "the column %s holds a %s, which cannot be read as a %s", a.Name, a.Type, field.Type)
	case own == rule.List:
		return plain(`(`+value+`::text[] collate "C")`, "text"), nil
	case own == rule.Datetime:
		return column{value: value + "::timestamptz", compared: value, cast: "timestamptz"}, nil
	case a.is("int2", "int4", "int8"):
		return plain(value, "int8"), nil
	case a.is("float4"): // as it prints: widened, 0.1 would not be 0.1
		return plain(value+"::text::float8", "float8"), nil
	default:
		return plain(value, a.Type), nil
	}
}

func plain(value, cast string) column { return column{value: value, compared: value, cast: cast} }

func fromJSON(t rule.Type, value string) column {
	text := "(" + value + " #>> '{}')"
	if t == rule.List {
		return plain(fmt.Sprintf(`(case jsonb_typeof(%s) when 'array' then array(select jsonb_array_elements_text(%[1]s)) else %s end)`,
			value, fromText(t, text).value), "text")
	}
	return fromText(t, text)
}

// fromText reads text that is not of the type as NULL, and a list as its items between commas.
func fromText(t rule.Type, text string) column {
	switch t {
	case rule.Number:
		return plain(fmt.Sprintf(`(case when %s ~ '%s' then %[1]s::numeric end)`, text, NumberPattern), "numeric")
	case rule.Boolean:
		return plain(fmt.Sprintf(`(case when lower(%s) in ('true', '1') then true when lower(%[1]s) in ('false', '0') then false end)`, text), "bool")
	case rule.Datetime:
		return plain(fmt.Sprintf(`(case when %s ~ '%s' then %[1]s::timestamptz end)`, text, DatePattern), "timestamptz")
	case rule.List:
		return plain(fmt.Sprintf(`array_remove(regexp_split_to_array(btrim(%s), '\s*,\s*'), '')`, text), "text")
	default:
		return plain(text, "text")
	}
}

// addTags adds the list fields for tags. It serves only a table in Sluice's own database, where a query can join the tags.
func (p *postgres) addTags(dataset string) {
	add := func(field rule.Field, item, items string) {
		p.fields, p.columns[field.Name] = append(p.fields, field), column{compared: item, items: items}
	}
	if p.builtin.OwnTags() == nil {
		add(tagsField(), "held.tag", fmt.Sprintf(`member_tag held where held.dataset = %s and held.key = %s::text collate "C"`, connect.QuoteText(dataset), p.key.value))
	}
	if p.builtin != nil {
		for _, list := range p.builtin.TagLists {
			add(rule.Field{Name: list.Field, Type: rule.List, Added: list.Field != TagsField}, list.Item, list.From)
		}
	}
}
