package mysql

import (
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// The most digits that a DECIMAL has, and the most of them after the point on both servers.
const (
	maxDigits = 65
	maxScale  = 30
)

// number is a numeric column. It is compared in its own type, so that an index can be used. As text or as doubles, 2^53 would equal 2^53 + 1.
type number struct {
	value, form string
	next        func(decimal.Decimal) nearest
}

func numberOf(a attribute) number {
	value := a.sql()
	if a.is("bit", "year") || strings.Contains(a.full, "zerofill") { // a YEAR would equal 25 in 2025
		value = "(" + value + " + 0)"
	}
	switch {
	case a.is("float"):
		return number{value: value, form: "cast(? as double)", next: nextFloat(32, math.MaxFloat32)}
	case a.is("double"):
		return number{value: value, form: "cast(? as double)", next: nextFloat(64, math.MaxFloat64)}
	case a.is("decimal"):
		return fixedPoint(value, a.scale)
	case a.is("bit"), strings.Contains(a.full, "unsigned"):
		return number{value: value, form: "cast(" + asText + " as unsigned)", next: nextWithin(0, decimal.Zero, decimal.NewFromUint64(math.MaxUint64))}
	default:
		return number{value: value, form: "cast(? as signed)", next: nextWithin(0, decimal.NewFromInt(math.MinInt64), decimal.NewFromInt(math.MaxInt64))}
	}
}

func fixedPoint(value string, scale int32) number {
	most := decimal.New(1, maxDigits-scale).Sub(decimal.New(1, -scale))
	return number{value: value, form: fmt.Sprintf("cast(? as decimal(%d, %d))", maxDigits, scale), next: nextWithin(scale, most.Neg(), most)}
}

func nextWithin(scale int32, least, most decimal.Decimal) func(decimal.Decimal) nearest {
	return func(wanted decimal.Decimal) nearest {
		held := decimal.Max(least, decimal.Min(most, wanted.Truncate(scale)))
		return nearest{held.String(), held.Cmp(wanted)}
	}
}

// nextFloat treats a float as the decimal that it prints as. Widened to a double, 0.1 would not equal 0.1.
func nextFloat(bits int, most float64) func(decimal.Decimal) nearest {
	return func(wanted decimal.Decimal) nearest {
		held, _ := strconv.ParseFloat(wanted.String(), bits) // out of range, it is infinite
		held = max(-most, min(most, held))
		printed := decimal.RequireFromString(strconv.FormatFloat(held, 'e', -1, bits))
		return nearest{strconv.FormatFloat(held, 'e', -1, 64), printed.Cmp(wanted)}
	}
}

func (c number) test(d *dialect, test rule.Condition) string {
	switch test.Op {
	case rule.Present:
		return c.value + " is not null"
	case rule.OneOf:
		var held []string
		for _, value := range test.Values {
			if n := c.next(decimal.RequireFromString(value)); n.side == 0 {
				held = append(held, n.text)
			}
		}
		return d.in(c.value, c.form, held)
	default:
		return d.compare(c.value, test.Op, c.form, c.next(decimal.RequireFromString(test.Values[0])))
	}
}

func (c number) selected() string { return c.value }

func (number) encode(to []byte, value driver.Value) ([]byte, error) {
	return appendText(to, value), nil
}

// exponentBias is added to the exponent in a sort key, so that every exponent is positive and has eleven digits.
const exponentBias = 50_000_000_000

// textNumber is a number that is stored as text. A DECIMAL would round 1e-40 to 0 and clip 1e40, so only a short number
// without an exponent is cast to DECIMAL. The others are compared by their sort keys.
type textNumber struct{ text string }

func (c textNumber) valid() string { return matches(c.text, dataset.NumberPattern) }

func (c textNumber) test(d *dialect, test rule.Condition) string {
	if test.Op == rule.Present {
		return c.valid()
	}
	isShort := fmt.Sprintf("%s regexp '^[^eE]{1,%d}$'", c.text, maxScale)
	asDecimal := fixedPoint(fmt.Sprintf("cast(%s as decimal(%d, %d))", c.text, maxDigits, maxScale), maxScale).test(d, test)
	return fmt.Sprintf("if(%s, if(%s, %s, %s), null)", c.valid(), isShort, asDecimal, c.testKey(d, test))
}

func (c textNumber) testKey(d *dialect, test rule.Condition) string {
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
func (c textNumber) key(signs string) string {
	var (
		mantissa = fmt.Sprintf("regexp_substr(%s, '[0-9.]+')", c.text)
		digits   = fmt.Sprintf("trim(leading '0' from replace(%s, '.', ''))", mantissa)
		scale    = fmt.Sprintf("length(substring_index(concat(%s, if(locate('.', %[1]s), '', '.')), '.', -1))", mantissa)
		exponent = fmt.Sprintf("coalesce(cast(nullif(regexp_substr(%s, '(?<=[eE])[-+]?[0-9]+'), '') as signed), 0)", c.text)
	)
	return bytesOf(fmt.Sprintf("if(%s = '', '0', concat(if(%s regexp '^[^0-9]*-', %s), %d + length(%[1]s) - %[5]s + %s, trim(trailing '0' from %[1]s)))",
		digits, c.text, signs, int64(exponentBias), scale, exponent))
}

func (c textNumber) selected() string { return fmt.Sprintf("if(%s, %s, null)", c.valid(), c.text) }

func (textNumber) encode(to []byte, value driver.Value) ([]byte, error) {
	parsed, err := decimal.NewFromString(strings.TrimSpace(stringOf(value)))
	return append(to, parsed.String()...), err
}
