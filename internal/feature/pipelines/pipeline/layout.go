package pipeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// layout describes a feed's rows in the target: first the copied columns, and then those that the pipeline adds.
type layout struct {
	columns []targetColumn
	// copied are the source's columns that the first of columns are copied from.
	copied []Column
	key    []int
	// added are the values of the remaining columns, for a row that has not been deleted.
	added [][]byte
}

// targetColumn is a column of a target table.
type targetColumn struct {
	Name string
	// Type is the base type, below any domain. Cast is Type without a length, since a cast with one would cut longer values.
	Type, Cast string
	// limit is a length that the source's values may pass. PostgreSQL would drop spaces beyond it without a word.
	limit int
}

// wanted returns the layout of a table that the pipeline creates itself.
func (f *feed) wanted() (l layout) {
	for i, c := range f.Shape.Columns {
		if f.Names[i] != "" {
			l.columns, l.copied = append(l.columns, targetColumn{Name: f.Names[i], Type: c.Type}), append(l.copied, c)
		}
	}
	for _, name := range f.Shape.Key {
		l.key = append(l.key, slices.IndexFunc(l.copied, func(c Column) bool { return c.Name == name }))
	}
	if f.grouped() {
		if l.key != nil {
			l.key = append(l.key, len(l.columns))
		}
		l.columns, l.added = append(l.columns, targetColumn{Name: shardColumn, Type: "text"}), append(l.added, []byte(f.from))
	}
	if f.marks() {
		l.columns, l.added = append(l.columns, targetColumn{Name: deletedColumn, Type: "boolean"}), append(l.added, []byte("f"))
	}
	return l
}

func (l layout) keyNames() []string {
	names := make([]string, len(l.key))
	for i, place := range l.key {
		names[i] = l.columns[place].Name
	}
	return names
}

// keyOf encodes a row's key as a string for comparison. It returns "" for a table without a key.
func (l layout) keyOf(values [][]byte) string {
	key := make([]byte, 0, 64)
	for _, place := range l.key {
		key = append(AppendField(key, values[place]), '\t')
	}
	return string(key)
}

// sqlType is a parsed PostgreSQL type. A precision or scale that is not given is -1.
type sqlType struct {
	base             string
	precision, scale int
	array            bool
}

var modifiers = regexp.MustCompile(`\((\d+)(?:,(-?\d+))?\)`)

func parseType(name string) sqlType {
	t := sqlType{precision: -1, scale: -1}
	name, t.array = strings.CutSuffix(name, "[]")
	if found := modifiers.FindStringSubmatch(name); found != nil {
		t.precision, _ = strconv.Atoi(found[1]) // they are digits
		t.scale, _ = strconv.Atoi(cmp.Or(found[2], "0"))
	}
	t.base = modifiers.ReplaceAllString(name, "")
	return t
}

func (t sqlType) is(bases ...string) bool { return slices.Contains(bases, t.base) }

// rounds reports whether a column of one type could change a value of another without an error. Any other type either
// takes a value as it is or refuses it.
func rounds(from, to sqlType) bool {
	digits := func(t sqlType) int { return (t.precision + 7) % 7 } // of a second: none given means six
	switch {
	case from == to:
		return false
	case to.is("numeric"):
		return to.precision >= 0 && (!from.is("numeric") || from.precision < 0 || from.scale > to.scale) &&
			(!from.is("smallint", "integer", "bigint") || to.scale < 0)
	case to.is("real"):
		return !from.is("smallint")
	case to.is("double precision"):
		return !from.is("smallint", "integer", "real")
	case strings.HasPrefix(to.base, "time") || strings.HasPrefix(to.base, "interval"):
		if from.is("date") {
			return !strings.HasPrefix(to.base, "timestamp")
		}
		return from.base != to.base || digits(from) > digits(to)
	}
	return to.is("date", "money", "name", `"char"`, "bytea")
}

// limitOf returns the length limit that a value of one type may exceed in a column of another, or 0.
func limitOf(from, to sqlType) int {
	if !to.is("character varying", "character") || to.array || to.precision < 0 || from.base == to.base && from.precision >= 0 && from.precision <= to.precision {
		return 0
	}
	return to.precision
}
