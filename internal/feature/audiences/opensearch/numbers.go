package opensearch

import (
	"math"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

var numeral = regexp.MustCompile(dataset.NumberPattern)

func parseNumber(text string) (decimal.Decimal, bool) {
	if !numeral.MatchString(text) {
		return decimal.Zero, false
	}
	number, err := decimal.NewFromString(strings.TrimSpace(text))
	return number, err == nil
}

var integerRanges = map[string][2]decimal.Decimal{
	"byte":          {decimal.NewFromInt(math.MinInt8), decimal.NewFromInt(math.MaxInt8)},
	"short":         {decimal.NewFromInt(math.MinInt16), decimal.NewFromInt(math.MaxInt16)},
	"integer":       {decimal.NewFromInt(math.MinInt32), decimal.NewFromInt(math.MaxInt32)},
	"long":          {decimal.NewFromInt(math.MinInt64), decimal.NewFromInt(math.MaxInt64)},
	"unsigned_long": {decimal.Zero, decimal.NewFromUint64(math.MaxUint64)},
}

// nearest is the closest number that the column can hold. A float counts as it prints: 0.1 is 0.1.
func (c column) nearest(number decimal.Decimal) decimal.Decimal {
	whole := func(number decimal.Decimal, ends [2]decimal.Decimal) decimal.Decimal {
		return decimal.Max(ends[0], decimal.Min(ends[1], number.Round(0)))
	}
	switch c.kind {
	case "double":
		return decimal.NewFromFloat(number.InexactFloat64())
	case "float":
		float, _ := number.Rat().Float32()
		return decimal.NewFromFloat32(max(-math.MaxFloat32, min(math.MaxFloat32, float)))
	case "scaled_float":
		scale := decimal.NewFromFloat(c.scale)
		return decimal.NewFromFloat(whole(number.Mul(scale), integerRanges["long"]).InexactFloat64() / c.scale)
	default:
		return whole(number, integerRanges[c.kind])
	}
}

// numbers sends only values that the column can hold, so that the server neither rounds nor refuses one.
func (s *schema) numbers(c column, tests []rule.Condition) object {
	const minusZero = "-0.0" // which the server orders before 0
	floating := c.is("double", "float")
	switch tests[0].Op {
	case rule.Present:
		return exists(c.path)
	case rule.OneOf:
		var held []string
		for _, value := range tests[0].Values {
			if number := decimal.RequireFromString(value); c.nearest(number).Equal(number) {
				if held = append(held, value); floating && number.IsZero() {
					held = append(held, minusZero)
				}
			}
		}
		return s.terms(c, held)
	}
	ends := object{}
	for _, test := range tests {
		asked, op := decimal.RequireFromString(test.Values[0]), test.Op
		end, lower := c.nearest(asked), op == rule.Greater || op == rule.AtLeast
		switch order := end.Cmp(asked); {
		case order > 0 && lower:
			op = rule.AtLeast
		case order > 0:
			op = rule.Less
		case order < 0 && lower:
			op = rule.Greater
		case order < 0:
			op = rule.AtMost
		}
		if limits := integerRanges[c.kind]; c.integer() && (op == rule.Less && end.Equal(limits[0]) || op == rule.Greater && end.Equal(limits[1])) {
			return anyOf()
		}
		if ends[bounds[op]] = end.String(); floating && end.IsZero() && (op == rule.AtLeast || op == rule.Less) {
			ends[bounds[op]] = minusZero
		}
	}
	return object{"range": object{c.path: ends}}
}

// decimals tests numbers that are kept as text, to every digit.
func decimals(c column, tests []rule.Condition) object {
	return c.orIgnored(scripted(exists(c.path), scriptParams{Field: c.path, As: asNumber}, tests), asNumber, tests)
}
