package spark

import (
	"fmt"
	"math"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/rule"
)

// Spark's decimals end at 38 digits, and it rounds to compare two of different scales. A rule's numbers are not rounded.

// decimalRange describes the numbers that a column of integers or decimals can hold.
type decimalRange struct {
	least, most decimal.Decimal
	scale       int32
}

func bigint() *decimalRange {
	return &decimalRange{decimal.NewFromInt(math.MinInt64), decimal.NewFromInt(math.MaxInt64), 0}
}

func fixedPoint(precision, scale int32) *decimalRange {
	most := decimal.New(1, precision-scale).Sub(decimal.New(1, -scale))
	return &decimalRange{most.Neg(), most, scale}
}

// restate returns an equivalent test that has only numbers that the column can hold.
func (e *decimalRange) restate(op rule.Op, values []string) (rule.Op, []string) {
	var held []string
	for _, value := range values {
		number := decimal.RequireFromString(value) // the rule has been resolved
		bound := number.RoundFloor(e.scale)
		if op == rule.Less || op == rule.AtLeast {
			bound = number.RoundCeil(e.scale)
		}
		switch above := bound.GreaterThan(e.most); {
		case above || bound.LessThan(e.least):
			if op != rule.OneOf && above == (op == rule.Less || op == rule.AtMost) {
				return rule.Present, nil
			}
		case op != rule.OneOf || bound.Equal(number):
			held = append(held, bound.String())
		}
	}
	return op, held
}

// exponentBias gives every exponent ten digits.
const exponentBias = 5_000_000_000

// sortable spells a number of any length so that the order of bytes is that of numbers: its sign, its exponent, and its
// digits without the zeros at either end. A negative one has both reversed, and ends in what sorts after any digit.
func sortable(value string) string {
	number := decimal.RequireFromString(value) // the rule has been resolved
	digits := number.Abs().Coefficient().String()
	exponent := int64(len(digits)) + int64(number.Exponent())
	switch digits = strings.TrimRight(digits, "0"); number.Sign() {
	case 0:
		return "1"
	case 1:
		return fmt.Sprintf("2%d%s", exponentBias+exponent, digits)
	default:
		return fmt.Sprintf("0%d%s~", exponentBias-exponent, strings.Map(func(digit rune) rune { return '0' + '9' - digit }, digits))
	}
}

// sortableSQL is sortable for a text that matches dataset.NumberPattern.
func sortableSQL(text string) string {
	part := func(pattern string) string { return "regexp_extract(" + text + ", '" + pattern + "')" }
	significant := "replace(" + part("^[^1-9eE]*([0-9.]*)") + ", '.')"
	digits := "trim(trailing '0' from " + significant + ")"
	exponent := fmt.Sprintf("(length(%s) - length(%s) + coalesce(try_cast(%s as int), 0))", significant, part("[.]([0-9]*)"), part("[eE]([-+]?[0-9]+)"))
	return fmt.Sprintf(`case when %[1]s = '' then '1' when %[2]s rlike '^\\s*-' `+
		`then concat('0', string(%[3]d - %[4]s), translate(%[1]s, '0123456789', '9876543210'), '~') else concat('2', string(%[3]d + %[4]s), %[1]s) end`,
		digits, text, int64(exponentBias), exponent)
}
