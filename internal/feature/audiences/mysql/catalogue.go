package mysql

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

// attribute is a column as the catalogue has it.
type attribute struct {
	name               string
	base, full         string // its type: int, and int(10) unsigned
	charset, collation string
	scale              int32
	readable           bool
}

func (r *reader) describe(ctx context.Context, d dataset.Dataset) error {
	attributes, err := r.findTable(ctx, d.Table)
	if err != nil {
		return err
	}
	if err := r.useZoneIfNeeded(ctx); err != nil {
		return err
	}
	a, found := find(attributes, d.Key)
	if !found {
		return noColumn("key", d.Key, d.Table, attributes)
	}
	if a.isOpaque() {
		return dataset.Mismatch("key", "the column %s holds a %s, which cannot be a key", a.name, a.base)
	}
	r.key, r.fields = r.keyOf(a), slices.Clone(d.Fields)
	for _, a := range attributes {
		if len(d.Fields) == 0 && a.name != dataset.TagsField && !a.isBinary() && !a.isOpaque() {
			r.fields = append(r.fields, rule.Field{Name: a.name, Type: a.fieldType()})
		}
	}
	for i, field := range r.fields {
		if r.columns[field.Name], err = r.locate(field, fmt.Sprintf("fields[%d]", i), d.Table, attributes); err != nil {
			return err
		}
	}
	return nil
}

// findTable looks for a table of that name in the URL's database, and then reads the name as database.table.
func (r *reader) findTable(ctx context.Context, name string) ([]attribute, error) {
	attributes, err := r.attributes(ctx, "", name)
	r.table = connect.Backticks(name)
	if database, table, qualified := strings.Cut(name, "."); qualified && err == nil && len(attributes) == 0 {
		attributes, err = r.attributes(ctx, database, table)
		r.table = connect.Backticks(database) + "." + connect.Backticks(table)
	}
	if err != nil {
		return nil, classifyError(ctx, "list the columns of "+name, err)
	}
	if len(attributes) == 0 {
		return nil, fault.NotFound.New("there is no table or view %s that the user may read: its name may count in letter case, and may need its database", name)
	}
	if attributes = slices.DeleteFunc(attributes, func(a attribute) bool { return !a.readable }); len(attributes) == 0 {
		return nil, fault.Forbidden.New("permission denied: the user may not read %s: grant it SELECT", name)
	}
	return attributes, nil
}

func (r *reader) attributes(ctx context.Context, database, table string) (attributes []attribute, err error) {
	schema, args := "database()", []any{table}
	if database != "" {
		schema, args = "?", append(args, database)
	}
	//nolint:gosec // schema is one of two texts of ours
	rows, err := r.conn.QueryContext(ctx, `
		select column_name, data_type, column_type, coalesce(character_set_name, ''), coalesce(collation_name, ''),
			coalesce(numeric_scale, 0), privileges like '%select%'
		from information_schema.columns where table_name = ? and table_schema = `+schema+` order by ordinal_position`, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var a attribute
		if err := rows.Scan(&a.name, &a.base, &a.full, &a.charset, &a.collation, &a.scale, &a.readable); err != nil {
			return nil, err
		}
		attributes = append(attributes, a)
	}
	return attributes, rows.Err()
}

func find(attributes []attribute, name string) (attribute, bool) {
	if i := slices.IndexFunc(attributes, func(a attribute) bool { return a.name == name }); i >= 0 {
		return attributes[i], true
	}
	return attribute{}, false
}

func noColumn(place, name, table string, attributes []attribute) error {
	names := make([]string, len(attributes))
	for i, a := range attributes {
		names[i] = a.name
	}
	return dataset.NoColumn(place, name, table, names)
}

// locate finds a field's column, or the JSON column that has the field as a key. MariaDB's JSON is text, so any text column qualifies.
func (s *session) locate(field rule.Field, place, table string, attributes []attribute) (column, error) {
	name := cmp.Or(field.Column, field.Name)
	if a, found := find(attributes, name); found {
		if c := s.read(a, field.Type); c != nil {
			return c, nil
		}
		return nil, dataset.Mismatch(place+".type", "the column %s holds a %s, which cannot be read as a %s", a.name, a.base, field.Type)
	}
	path := strings.Split(name, ".")
	a, found := find(attributes, path[0])
	switch {
	case found && a.is("json"):
		return s.fromJSON(field.Type, s.jsonAt(a.sql(), path[1:])), nil
	case found && a.isText():
		return s.fromJSON(field.Type, s.jsonAt(validJSON(utf8Of(a.sql())), path[1:])), nil
	default:
		return nil, noColumn(place+".column", name, table, attributes)
	}
}

// read reads a column as a type. It returns nil if the column cannot be read as that type.
func (s *session) read(a attribute, as rule.Type) column {
	switch own := a.fieldType(); {
	case a.isOpaque(), a.isBinary() && as != rule.String:
		return nil
	case a.is("json"):
		return s.fromJSON(as, a.sql())
	case as == rule.String:
		return s.textOf(a)
	case as == rule.List && a.is("longtext") && a.collation == "utf8mb4_bin": // MariaDB's JSON
		return s.fromText(as, "nullif("+utf8Of(a.sql())+", 'null' collate utf8mb4_bin)")
	case own == rule.String, own == rule.List:
		return s.fromText(as, utf8Of(a.sql()))
	case own == rule.Datetime && as == rule.Datetime:
		return s.datetimeOf(a)
	case own != rule.Datetime && as == rule.Boolean:
		return boolean{numberOf(a).value}
	case own != rule.Datetime && as == rule.Number:
		return numberOf(a)
	default:
		return nil
	}
}

func (a attribute) fieldType() rule.Type {
	switch {
	case a.full == "bit(1)", strings.HasPrefix(a.full, "tinyint(1)"):
		return rule.Boolean
	case a.isInteger(), a.is("decimal", "float", "double"):
		return rule.Number
	case a.is("date", "datetime", "timestamp"):
		return rule.Datetime
	case a.is("set"):
		return rule.List
	default:
		return rule.String
	}
}

func (a attribute) sql() string { return "t." + connect.Backticks(a.name) }

func (a attribute) is(types ...string) bool { return slices.Contains(types, a.base) }

func (a attribute) isInteger() bool {
	return a.is("tinyint", "smallint", "mediumint", "int", "bigint", "bit", "year")
}

func (a attribute) isText() bool {
	return a.is("char", "varchar", "tinytext", "text", "mediumtext", "longtext")
}

func (a attribute) isBinary() bool {
	return a.is("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob")
}

func (a attribute) isOpaque() bool {
	return a.is("geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection", "vector")
}

// literal quotes a pattern, or a name from a spec. Values are bound.
func literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
