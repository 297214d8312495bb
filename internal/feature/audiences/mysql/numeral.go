package mysql

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// exponentBias is added to the exponent in a sort key, so that every exponent is positive and has eleven digits.
const exponentBias = 50_000_000_000

// numeral is a number that is kept as text. A DECIMAL would round 1e-40 to 0 and clip 1e40, so only a short numeral
// without an exponent is cast to one. The others are compared by their sort keys.
type numeral struct{ text string }

func (c numeral) valid() string { return matches(c.text, dataset.NumberPattern) }

func (c numeral) test(d *dialect, test rule.Condition) string {
	if test.Op == rule.Present {
		return c.valid()
	}
	isShort := fmt.Sprintf("%s regexp '^[^eE]{1,%d}$'", c.text, maxScale)
	asDecimal := fixedPoint(fmt.Sprintf("cast(%s as decimal(%d, %d))", c.text, maxDigits, maxScale), maxScale).test(d, test)
	return fmt.Sprintf("if(%s, if(%s, %s, %s), null)", c.valid(), isShort, asDecimal, c.testKey(d, test))
}

func (c numeral) testKey(d *dialect, test rule.Condition) string {
	if test.Op == rule.OneOf {
		keys := make([]string, len(test.Values))
		for i, value := range test.Values {
			keys[i] = sortKey(decimal.RequireFromString(value))
		}
		return d.in(c.key("'-', ''"), "?", keys)
	}
	bound, operator := decimal.RequireFromString(test.Values[0]), dataset.Comparison(test.Op)
	if bound.IsNegative() { // Negative numbers' keys are not in order among themselves, so both sides are negated.
		return fmt.Sprint(d.bind("?", sortKey(bound.Neg())), " ", operator, " ", c.key("'', '-'"))
	}
	return fmt.Sprint(c.key("'-', ''"), " ", operator, " ", d.bind("?", sortKey(bound)))
}

// sortKey is a number's sign, its biased exponent and its significant digits, or "0". As bytes, the keys of numbers from
// zero up are in their order, and those of negative numbers come before them all.
func sortKey(n decimal.Decimal) string {
	if n.IsZero() {
		return "0"
	}
	digits := n.Abs().Coefficient().String()
	key := fmt.Sprintf("%d%s", exponentBias+int64(len(digits))+int64(n.Exponent()), strings.TrimRight(digits, "0"))
	if n.IsNegative() {
		return "-" + key
	}
	return key
}

// key is sortKey in SQL. signs are two literals: what a negative number's key starts with, and what a positive one's does.
func (c numeral) key(signs string) string {
	var (
		mantissa = fmt.Sprintf("regexp_substr(%s, '[0-9.]+')", c.text)
		digits   = fmt.Sprintf("trim(leading '0' from replace(%s, '.', ''))", mantissa)
		scale    = fmt.Sprintf("length(substring_index(concat(%s, if(locate('.', %[1]s), '', '.')), '.', -1))", mantissa)
		exponent = fmt.Sprintf("coalesce(cast(nullif(regexp_substr(%s, '(?<=[eE])[-+]?[0-9]+'), '') as signed), 0)", c.text)
	)
	return bytesOf(fmt.Sprintf("if(%s = '', '0', concat(if(%s regexp '^[^0-9]*-', %s), %d + length(%[1]s) - %[5]s + %s, trim(trailing '0' from %[1]s)))",
		digits, c.text, signs, int64(exponentBias), scale, exponent))
}

func (c numeral) selected() string { return fmt.Sprintf("if(%s, %s, null)", c.valid(), c.text) }

func (numeral) encode(to []byte, value driver.Value) ([]byte, error) {
	parsed, err := decimal.NewFromString(strings.TrimSpace(stringOf(value)))
	return append(to, parsed.String()...), err
}
