package opensearch

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

var numberPattern = regexp.MustCompile(dataset.NumberPattern)

func parseNumber(text string) (decimal.Decimal, bool) {
	if !numberPattern.MatchString(text) {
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

// nearest returns the closest number that the column can hold. A float counts as the decimal that it prints as, so 0.1 is 0.1.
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

// numbers builds the query for a test of a number. It sends only values that the column can hold, so the server neither rounds nor refuses one.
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

const (
	dateFormat = "strict_date_optional_time_nanos"
	// maxInstantClauses is the most instants of an `in` that get a clause each. A longer list is tested by one script.
	maxInstantClauses = 16
)

func instants(c column, tests []rule.Condition) object {
	test := tests[0]
	switch {
	case test.Op == rule.Present:
		return exists(c.path)
	case test.Op == rule.OneOf && len(test.Values) > maxInstantClauses && c.docValues:
		micros := rule.Condition{Op: rule.OneOf}
		for _, value := range test.Values {
			micros.Values = append(micros.Values, strconv.FormatInt(instant(value).UnixMicro(), 10))
		}
		return scripted(exists(c.path), scriptParams{Field: c.path, As: asInstant}, []rule.Condition{micros})
	case test.Op == rule.OneOf:
		parts := make([]object, len(test.Values))
		for i := range parts {
			value := test.Values[i : i+1]
			parts[i] = instants(c, []rule.Condition{{Op: rule.AtLeast, Values: value}, {Op: rule.AtMost, Values: value}})
		}
		return anyOf(parts...)
	}
	// A rule's instant stands for its whole microsecond. Only gte and lt are sent, which the server never rounds up.
	ends := object{"format": dateFormat}
	for _, test := range tests {
		at, bound := instant(test.Values[0]), "lt"
		if test.Op == rule.AtMost || test.Op == rule.Greater {
			at = at.Add(time.Microsecond)
		}
		if test.Op == rule.AtLeast || test.Op == rule.Greater {
			bound = "gte"
		}
		ends[bound] = c.notBefore(at).UTC().Format(time.RFC3339Nano)
	}
	return object{"range": object{c.path: ends}}
}

func instant(value string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, value) // a resolved rule has no other spelling
	return at
}

// notBefore returns the first instant at or after at that the column can hold, or else the last that it can hold.
func (c column) notBefore(at time.Time) time.Time {
	first, last := time.Unix(0, 0), time.Unix(0, math.MaxInt64)
	if c.is("date") {
		first, last = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
		at = at.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	switch {
	case at.Before(first):
		return first
	case at.After(last):
		return last
	default:
		return at
	}
}
