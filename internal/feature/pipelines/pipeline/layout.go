package pipeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// layout is a feed's rows as the target gets them: the columns that are copied, and then those that the pipeline adds.
type layout struct {
	columns []targetColumn
	// copied are the source's own for the first of them.
	copied []Column
	key    []int
	// added are the values of the others, for a row that is there.
	added [][]byte
}

// targetColumn is one of a target table's.
type targetColumn struct {
	Name string
	// Type is under any domain, and Cast is that without a length: an explicit cast would cut what is longer.
	Type, Cast string
	// limit is a length that the source's values may pass. PostgreSQL would drop spaces beyond it without a word.
	limit int
}

// wanted is the layout in a table that the pipeline makes itself.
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
		l.columns, l.added = append(l.columns, targetColumn{Name: markColumn, Type: "boolean"}), append(l.added, []byte("f"))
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

// keyOf is the same for the same key, and "" in a table that has none.
func (l layout) keyOf(values [][]byte) string {
	key := make([]byte, 0, 64)
	for _, place := range l.key {
		key = append(AppendField(key, values[place]), '\t')
	}
	return string(key)
}

// sqlType is a type taken apart. A modifier that it lacks is -1.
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

// limitOf is a targetColumn's.
func limitOf(from, to sqlType) int {
	if !to.is("character varying", "character") || to.array || to.precision < 0 || from.base == to.base && from.precision >= 0 && from.precision <= to.precision {
		return 0
	}
	return to.precision
}
