package dataset

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/rule"
)

// SQLLogic is the part of a rule.Dialect that is the same in every SQL.
type SQLLogic struct{}

// All implements rule.Dialect.
func (SQLLogic) All(parts []string) string { return joined(parts, " and ", "true") }

// Any implements rule.Dialect.
func (SQLLogic) Any(parts []string) string { return joined(parts, " or ", "false") }

// Not implements rule.Dialect.
func (SQLLogic) Not(part string) string { return "(" + part + ") is not true" }

func joined(parts []string, by, none string) string {
	switch len(parts) {
	case 0:
		return none
	case 1:
		return parts[0]
	default:
		return "(" + strings.Join(parts, by) + ")"
	}
}

var (
	comparisons = map[rule.Op]string{rule.Less: "<", rule.AtMost: "<=", rule.Greater: ">", rule.AtLeast: ">="}
	patterns    = map[rule.Op]string{rule.Contains: "%%%s%%", rule.BeginsWith: "%s%%", rule.EndsWith: "%%%s"}
)

// Comparison returns the SQL operator of a test of order, and "" for any other test.
func Comparison(op rule.Op) string { return comparisons[op] }

// LikePattern returns the LIKE pattern of a contains, beginsWith or endsWith test, with that escape character.
func LikePattern(test rule.Condition, escape string) string {
	return fmt.Sprintf(patterns[test.Op], strings.NewReplacer(escape, escape+escape, `%`, escape+`%`, `_`, escape+`_`).Replace(test.Values[0]))
}

// NumberPattern and DatePattern match the texts that are read as numbers and dates. A cast of any other could fail the whole read.
const (
	NumberPattern = `^[ \t\r\n]*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?[ \t\r\n]*$`

	commonDay   = `[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	leapDay     = `([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29`
	timeOfDay   = `([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)? ?(Z|UTC|[-+](0[0-9]|1[0-5])(:?[0-5][0-9])?)?`
	DatePattern = `^ *(?!0000)(` + commonDay + `|` + leapDay + `)([T ]` + timeOfDay + `)? *$`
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

// castFor returns the type to cast values to. Integers stay int8 for an integer column, because a comparison as numeric could use no index.
func (c column) castFor(values []string) string {
	for _, value := range values {
		if _, err := strconv.ParseInt(value, 10, 64); c.cast == "int8" && err != nil {
			return "numeric"
		}
	}
	return c.cast
}
