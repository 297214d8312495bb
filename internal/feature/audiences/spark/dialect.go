package spark

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/connect"
)

// maxBoundValues is the most values that are bound one by one, which lets Spark skip files. More are slow to plan, and are bound as one text.
const maxBoundValues = 1000

// separator is the one character that neither a rule's value nor a member's key can hold.
const separator = "\x00"

// unpacked returns the SQL that splits a text at its separators, into rows.
func unpacked(text string) string { return "explode(split(" + text + ", chr(0)))" }

// dialect writes a condition as SQL on the table t, and gathers the values to bind.
type dialect struct {
	dataset.SQLLogic
	columns map[string]column
	args    []string
}

var substrings = map[rule.Op]string{rule.Contains: "contains", rule.BeginsWith: "startswith", rule.EndsWith: "endswith"}

func (d *dialect) Test(test rule.Condition) string {
	c, op, values := d.columns[test.Field.Name], test.Op, test.Values
	if c.exact != nil {
		op, values = c.exact.restate(op, values)
	} else if c.sortable {
		values = slices.Clone(values)
		for i, value := range values {
			values[i] = sortable(value)
		}
	}
	switch {
	case test.Field.Type == rule.List && op == rule.Present:
		return "size(" + c.value + ") > 0"
	case test.Field.Type == rule.List: // no subquery may see an item
		return "exists(" + c.value + ", one -> one in (" + d.bindEach(values, "") + "))"
	case op == rule.Present:
		return c.value + " is not null"
	case op == rule.OneOf || len(values) == 0:
		return d.oneOf(c.value, values, c.cast)
	case substrings[op] != "":
		return substrings[op] + "(" + c.value + ", " + d.bind(values[0]) + ")"
	default:
		return c.value + " " + dataset.Comparison(op) + " " + converted(d.bind(values[0]), c.cast)
	}
}

func (d *dialect) hasKey(k key, keys []string) string {
	keys = slices.DeleteFunc(slices.Clone(keys), func(asked string) bool {
		number, err := strconv.ParseInt(asked, 10, 64)
		return strings.Contains(asked, separator) || k.integer != "" && (err != nil || strconv.FormatInt(number, 10) != asked)
	})
	if k.integer != "" {
		return d.oneOf(k.integer, keys, "bigint")
	}
	return d.oneOf(k.text, keys, "")
}

func (d *dialect) oneOf(value string, values []string, cast string) string {
	switch {
	case len(values) == 0:
		return "false"
	case len(values) <= maxBoundValues:
		return value + " in (" + d.bindEach(values, cast) + ")"
	default:
		return value + " in (select " + converted("col", cast) + " from " + unpacked(d.bind(strings.Join(values, separator))) + ")"
	}
}

func (d *dialect) bind(value string) string {
	d.args = append(d.args, value)
	return ":" + argumentName(len(d.args)-1)
}

func (d *dialect) bindEach(values []string, cast string) string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = converted(d.bind(value), cast)
	}
	return strings.Join(names, ", ")
}

func (d *dialect) compiled(text string) dataset.Compiled {
	return dataset.Compiled{Text: text, Args: d.args}
}

func argumentName(i int) string { return "p" + strconv.Itoa(i+1) }

func converted(text, cast string) string {
	if cast == "" {
		return text
	}
	return "cast(" + text + " as " + cast + ")"
}

// namePart matches one part of a dotted name. A part in backquotes may have dots, as a path does.
var namePart = regexp.MustCompile("`((?:[^`]|``)+)`(?:\\.|$)|([^.]+)")

// tableName quotes catalog.database.table, or format.`path`.
func tableName(name string) string {
	var parts []string
	for _, part := range namePart.FindAllStringSubmatch(name, -1) {
		parts = append(parts, connect.Backticks(strings.ReplaceAll(part[1], "``", "`")+part[2]))
	}
	return strings.Join(parts, ".")
}

// literal quotes a name from a spec, or a pattern. Values are bound.
func literal(name string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(name) + "'"
}
