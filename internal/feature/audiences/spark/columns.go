package spark

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

// column holds the SQL for a field of the table t. None of it depends on ANSI mode.
type column struct {
	value string // as it is compared
	text  string // as asJSON wants it
	cast  string // the type of the values that it is compared with, if they are not text
	// At most one of these is set, for a number that is not floating-point.
	exact    *decimalRange
	sortable bool
}

// key holds the SQL for a member's key.
type key struct {
	text    string
	integer string // the column, if it holds integers: Spark can skip files by that
}

// attribute is a column, or something within one.
type attribute struct {
	name, sql string
	dataType
}

func (r *reader) describe(ctx context.Context, d dataset.Dataset) error {
	r.table = tableName(d.Table)
	answer, err := r.call(ctx, "AnalyzePlan", request{Schema: &schemaOf{planOf(dataset.Compiled{Text: "select * from " + r.table})}})
	if fault.KindOf(err) == fault.NotFound {
		return fault.NotFound.New("there is no table or view %s, or it reads one that is gone: %w", d.Table, err)
	} else if err != nil {
		return err
	}
	table := attribute{sql: "t", dataType: answer.Schema.Schema}
	var names []string
	r.fields = slices.Clone(d.Fields)
	for _, a := range table.leaves() {
		if names = append(names, a.name); len(d.Fields) == 0 && a.name != dataset.TagsField && a.Binary == nil {
			r.fields = append(r.fields, rule.Field{Name: a.name, Type: a.fieldType()})
		}
	}
	a, found := table.locate(d.Key)
	if !found {
		return dataset.NoColumn("key", d.Key, d.Table, names)
	}
	if r.key, err = a.asKey(); err != nil {
		return err
	}
	for i, field := range r.fields {
		name, place := cmp.Or(field.Column, field.Name), fmt.Sprintf("fields[%d]", i)
		if a, found = table.locate(name); !found {
			return dataset.NoColumn(place+".column", name, d.Table, names)
		}
		if r.columns[field.Name], err = a.as(field.Type, place); err != nil {
			return err
		}
	}
	return nil
}

// children are a struct's fields.
func (a attribute) children() (all []attribute) {
	if a.Struct == nil {
		return nil
	}
	for _, field := range a.Struct.Fields {
		child := attribute{field.Name, a.sql + "." + connect.Backticks(field.Name), field.DataType}
		if a.name != "" {
			child.name = a.name + "." + field.Name
		}
		if strings.Contains(field.Metadata, `"__CHAR_VARCHAR_TYPE_STRING":"char(`) { // a schema calls it a string
			child.Char = &struct{}{}
		}
		all = append(all, child)
	}
	return all
}

// leaves are the columns, with each struct as its fields.
func (a attribute) leaves() (all []attribute) {
	for _, child := range a.children() {
		if child.Struct == nil {
			all = append(all, child)
		}
		all = append(all, child.leaves()...)
	}
	return all
}

// locate follows a dotted name through structs and maps.
func (a attribute) locate(name string) (attribute, bool) {
	rest, within := strings.CutPrefix(name, a.name+".")
	switch {
	case a.name == name:
		return a, true
	case !within && a.name != "":
		return a, false
	case a.Map != nil && a.Map.KeyType.String != nil:
		if values := a.Map.ValueType; values.Struct != nil || values.Map != nil {
			rest, _, _ = strings.Cut(rest, ".")
		}
		return attribute{a.name + "." + rest, "try_element_at(" + a.sql + ", " + literal(rest) + ")", a.Map.ValueType}.locate(name)
	}
	children := a.children()
	if i := slices.IndexFunc(children, func(child attribute) bool { return child.name == name }); i >= 0 {
		return children[i], true
	}
	for _, child := range children {
		if found, ok := child.locate(name); ok && child.name != "" {
			return found, true
		}
	}
	return a, false
}

func (t dataType) isInteger() bool { return cmp.Or(t.Byte, t.Short, t.Integer, t.Long) != nil }

func (t dataType) isNested() bool { return t.Array != nil || t.Map != nil || t.Struct != nil }

func (t dataType) fieldType() rule.Type {
	switch {
	case t.isInteger() || t.Decimal != nil || t.Float != nil || t.Double != nil:
		return rule.Number
	case t.Boolean != nil:
		return rule.Boolean
	case cmp.Or(t.Timestamp, t.TimestampNtz, t.Date) != nil:
		return rule.Datetime
	case t.Array != nil:
		return rule.List
	default:
		return rule.String
	}
}

// asText returns the SQL for the value as text that compares by its bytes.
func (a attribute) asText() string {
	text := a.sql
	switch {
	case a.isNested():
		return "to_json(" + text + ")"
	case a.String == nil:
		text = toText(text)
	case a.String.Collation != "" && a.String.Collation != "UTF8_BINARY":
		text = "cast(" + text + " as string collate UTF8_BINARY)"
	}
	if a.Char != nil {
		return "rtrim(" + text + ")"
	}
	return text
}

func (a attribute) asKey() (key, error) {
	switch {
	case a.isNested() || a.Binary != nil:
		return key{}, dataset.Mismatch("key", "the column %s holds bytes, an array, a map or a struct: a key is text, a number or a date", a.name)
	case a.isInteger():
		return key{a.asText(), a.sql}, nil
	case a.Timestamp != nil: // the same in every zone
		return key{text: toText("timestamp_ntz'1970-01-01 00:00:00' + unix_micros(" + a.sql + ") * interval '0.000001' second")}, nil
	default:
		return key{text: a.asText()}, nil
	}
}

// as reads a column as a field's type.
func (a attribute) as(t rule.Type, place string) (column, error) {
	switch own := a.fieldType(); {
	case a.Binary != nil:
		return column{}, dataset.Mismatch(place+".column", "the column %s holds bytes, which no field can: decode them in a view", a.name)
	case t == rule.String || own == rule.String && !a.isNested():
		return fromText(t, a.asText()), nil
	case t == rule.Boolean && own == rule.Number:
		return boolean("(" + a.sql + " <> 0)"), nil
	case t != own:
		return column{}, dataset.Mismatch(place+".type", "the column %s holds a %s, which cannot be read as a %s", a.name, own, t)
	case t == rule.Boolean:
		return boolean(a.sql), nil
	case t == rule.Datetime:
		return instant("cast(" + a.sql + " as timestamp_ltz)"), nil
	case t == rule.List:
		if item := (attribute{sql: "item", dataType: a.Array.ElementType}).asText(); item != "item" {
			return list("transform(" + a.sql + ", item -> " + item + ")"), nil
		}
		return list(a.sql), nil
	case a.isInteger():
		return column{value: a.sql, text: a.asText(), cast: "bigint", exact: bigint()}, nil
	case a.Decimal != nil:
		precision, scale := a.Decimal.Precision, a.Decimal.Scale
		return column{value: a.sql, text: a.asText(), cast: fmt.Sprintf("decimal(%d, %d)", precision, scale), exact: fixedPoint(precision, scale)}, nil
	case a.Float != nil: // as it prints: widened, 0.1 would not be 0.1
		return column{value: "cast(" + a.asText() + " as double)", text: a.asText(), cast: "double"}, nil
	default:
		return column{value: a.sql, text: a.asText(), cast: "double"}, nil
	}
}

// fromText reads text that is not of the type as NULL, and a list as its items between commas.
func fromText(t rule.Type, text string) column {
	// Java's $ would also match before a last line break.
	matches := func(pattern string) string { return text + " rlike " + literal(strings.TrimSuffix(pattern, "$")+`\z`) }
	switch t {
	case rule.Number:
		when := "(case when " + matches(dataset.NumberPattern) + " then "
		return column{value: when + sortableSQL(text) + " end)", text: when + text + " end)", sortable: true}
	case rule.Boolean:
		return boolean(fmt.Sprintf(`(case when lower(%s) in ('true', '1') then true when lower(%[1]s) in ('false', '0') then false end)`, text))
	case rule.Datetime: // Spark reads a zone only after seconds
		return instant(fmt.Sprintf(`(case when %s then try_cast(regexp_replace(%s, '([T ][0-9]+:[0-9]{2})(?!:)', '$1:00') as timestamp_ltz) end)`,
			matches(dataset.DatePattern), text))
	case rule.List:
		return list(fmt.Sprintf(`array_remove(split(trim(%s), '\\s*,\\s*'), '')`, text))
	default:
		return column{value: text, text: text}
	}
}

func boolean(value string) column { return column{value: value, text: toText(value), cast: "boolean"} }

func instant(value string) column {
	return column{value: value, text: toText("unix_micros(" + value + ")"), cast: "timestamp_ltz"}
}

func list(value string) column { return column{value: value, text: "to_json(" + value + ")"} }

// toText converts a value to text with try_cast. A plain cast spells a small decimal differently with and without ANSI mode.
func toText(value string) string { return "try_cast(" + value + " as string)" }
