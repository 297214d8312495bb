package dataset

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/rule"
)

// postgresDialect writes a condition as SQL on the table t, and gathers the values to bind.
type postgresDialect struct {
	SQLLogic
	columns map[string]column
	args    []string
}

func (d *postgresDialect) Test(test rule.Condition) string {
	c := d.columns[test.Field.Name]
	if test.Field.Type == rule.List {
		return d.list(c, test)
	}
	if test.Op == rule.Present {
		return c.value + " is not null"
	}
	cast, ordered := c.castFor(test.Values), c.compared
	if test.Field.Type == rule.String {
		ordered = c.value + ` collate "C"`
	}
	switch {
	case test.Op == rule.OneOf && len(test.Values) == 1:
		return c.compared + " = " + d.bind(test.Values[0], cast)
	case test.Op == rule.OneOf:
		return c.compared + " = any (" + d.bindAll(test.Values, cast) + ")"
	case Comparison(test.Op) == "":
		return ordered + " like " + d.bind(LikePattern(test, `\`), cast)
	default:
		return ordered + " " + Comparison(test.Op) + " " + d.bind(test.Values[0], cast)
	}
}

func (d *postgresDialect) list(c column, test rule.Condition) string {
	switch {
	case c.items != "" && test.Op == rule.Present:
		return "exists (select from " + c.items + ")"
	case c.items != "":
		return "exists (select from " + c.items + " and " + c.compared + " = any (" + d.bindAll(test.Values, "text") + "))"
	case test.Op == rule.Present:
		return "cardinality(" + c.value + ") > 0"
	default:
		return c.compared + " && " + d.bindAll(test.Values, "text")
	}
}

func (d *postgresDialect) bind(value, cast string) string {
	d.args = append(d.args, value)
	return "$" + strconv.Itoa(len(d.args)) + "::" + cast
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (d *postgresDialect) bindAll(values []string, cast string) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = `"` + arrayEscaper.Replace(value) + `"`
	}
	return d.bind("{"+strings.Join(items, ",")+"}", cast+"[]")
}

// castFor compares an integer column with integers as such: as numerics, it could use no index.
func (c column) castFor(values []string) string {
	for _, value := range values {
		if _, err := strconv.ParseInt(value, 10, 64); c.cast == "int8" && err != nil {
			return "numeric"
		}
	}
	return c.cast
}
