package mysql

import (
	"database/sql/driver"
	"fmt"
	"math"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// maxPlaceholders is the protocol's limit, since it counts placeholders in two bytes.
const maxPlaceholders = math.MaxUint16

// asText is a placeholder for use inside a cast. MySQL would first convert a bare placeholder: to a signed integer, which clips a
// large unsigned one, or to a character set, which fails on a character that the set lacks.
const asText = "concat(?)"

// column builds the SQL for a field of the table t. There is one implementation for each type of field.
type column interface {
	// test is true on the rows that pass, and false or NULL on the others.
	test(d *dialect, test rule.Condition) string
	// selected returns the SQL that a record selects. encode appends its result, which is not NULL, as JSON.
	selected() string
	encode(to []byte, value driver.Value) ([]byte, error)
}

// dialect writes a condition as SQL, and gathers the values to bind. Placeholders have no numbers, so each piece of SQL
// must be used once, in the order in which it was made.
type dialect struct {
	dataset.SQLLogic
	columns map[string]column
	args    []string
}

func (d *dialect) Test(test rule.Condition) string { return d.columns[test.Field.Name].test(d, test) }

// bind binds a value to the ? in form. Once the placeholders are used up, it writes the value as a hexadecimal literal,
// which is just as safe from injection.
func (d *dialect) bind(form, value string) string {
	if len(d.args) == maxPlaceholders {
		return strings.Replace(form, "?", fmt.Sprintf("_utf8mb4 x'%x'", value), 1)
	}
	d.args = append(d.args, value)
	return form
}

func (d *dialect) in(value, form string, values []string) string {
	items := make([]string, len(values))
	for i, item := range values {
		items[i] = d.bind(form, item)
	}
	switch len(items) {
	case 0:
		return "false"
	case 1:
		return value + " = " + items[0]
	default:
		return value + " in (" + strings.Join(items, ", ") + ")"
	}
}

// nearest is a value that a column can hold, with no other such value between it and a rule's value. Sluice compares with it,
// because the server would round the rule's value and find that equal to its neighbour.
type nearest struct {
	text string
	side int // its sign says whether it is below the value or above
}

// compare builds a test of order against the rule's value that n is nearest to.
func (d *dialect) compare(value string, op rule.Op, form string, n nearest) string {
	switch below := op == rule.Less || op == rule.AtMost; {
	case n.side < 0 && below:
		op = rule.AtMost
	case n.side < 0:
		op = rule.Greater
	case n.side > 0 && below:
		op = rule.Less
	case n.side > 0:
		op = rule.AtLeast
	}
	return value + " " + dataset.Comparison(op) + " " + d.bind(form, n.text)
}
