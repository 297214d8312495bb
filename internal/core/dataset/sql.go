package dataset

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/core/rule"
)

// SQLLogic is the part of a rule.Dialect that is the same in every SQL.
type SQLLogic struct{}

// All is that of a rule.Dialect.
func (SQLLogic) All(parts []string) string { return joined(parts, " and ", "true") }

// Any is that of a rule.Dialect.
func (SQLLogic) Any(parts []string) string { return joined(parts, " or ", "false") }

// Not is that of a rule.Dialect.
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

// Comparison is the operator of a test of order, and "" for any other test.
func Comparison(op rule.Op) string { return comparisons[op] }

// LikePattern is that of a test for a part of a text, with that escape character.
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
