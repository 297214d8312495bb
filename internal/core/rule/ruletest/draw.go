package ruletest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
)

// Rows and rules draw from the same few values, so that they often meet.
var (
	pieces = []string{"a", "A", " ", "%", "_", "*", `\`, "'", `"`, "装", "修", "b", "?", ",", "é", "{", "\n", "😀", "ｱ", "NULL"}
	texts  = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	items  = rapid.SampledFrom([]string{"a", "A", "a ", "%", `\`, `"'`, "装修", "NULL", "{a}"})

	integers  = rapid.SampledFrom([]json.Number{"0", "1", "-1", "56", "9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"})
	fractions = rapid.OneOf(integers, rapid.SampledFrom([]json.Number{"0.1", "0.10", "-0.5", "56.000001", "5.6e1", "9223372036854775808"}))

	// New York's clocks go forward on the 9th. A day's end is a microsecond before the next.
	instants = rapid.Custom(func(t *rapid.T) time.Time {
		day, hour := rapid.IntRange(8, 10).Draw(t, "day"), rapid.SampledFrom([]int{0, 4, 5, 16}).Draw(t, "hour")
		return time.Date(2025, 3, day, hour, 0, 0, -1000*rapid.IntRange(0, 1).Draw(t, "early"), time.UTC)
	})
	zones = rapid.Map(rapid.SampledFrom([]zone.Name{"Asia/Shanghai", "America/New_York", "UTC"}), func(name zone.Name) *time.Location {
		location, _ := name.Load() // they are embedded
		return location
	})
	clocks = rapid.Custom(func(t *rapid.T) rule.Clock {
		return rule.Clock{Now: instants.Draw(t, "now"), Zone: zones.Draw(t, "zone")}
	})
)

func oneIn(t *rapid.T, n int) bool { return rapid.Uint32().Draw(t, "chance")%uint32(n) == uint32(n-1) } //nolint:gosec // n is small

// Rows returns n rows, the same for the same seed.
func Rows(seed, n int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = rapid.Custom(func(t *rapid.T) Row {
			row := Row{Key: fmt.Sprintf("%d:%s", i, texts.Draw(t, "key")), Values: map[string]any{}}
			for _, field := range allFields() {
				if !oneIn(t, 4) {
					row.Values[field.Name] = stored(t, field)
				} else if oneIn(t, 2) { // in a map, a null is not a missing key
					row.Values[field.Name] = nil
				}
			}
			return row
		}).Example(seed*n + i)
	}
	return rows
}

func stored(t *rapid.T, field rule.Field) any {
	switch {
	case field.Type == rule.String:
		return texts.Draw(t, "text")
	case field.Name == "big" || field.Name == "line":
		return integers.Draw(t, "integer")
	case field.Type == rule.Number:
		return fractions.Draw(t, "fraction")
	case field.Type == rule.Boolean:
		return rapid.Bool().Draw(t, "flag")
	case field.Type == rule.Datetime:
		return instants.Draw(t, "instant").In(zones.Draw(t, "zone"))
	default:
		return rapid.SliceOfNDistinct(items, 0, 3, rapid.ID).Draw(t, "items")
	}
}

func group(depth int) *rapid.Generator[rule.Node] {
	return rapid.Custom(func(t *rapid.T) rule.Node {
		n := rule.Node{Combinator: rapid.SampledFrom([]string{"and", "or"}).Draw(t, "combinator"), Not: oneIn(t, 3)}
		for i := range rapid.IntRange(1, 3).Draw(t, "rules") {
			draw := leaves
			if depth > 1 && oneIn(t, 3) {
				draw = group(depth - 1)
			}
			child := draw.Draw(t, "child")
			child.Muted = i > 0 && oneIn(t, 5)
			n.Rules = append(n.Rules, child)
		}
		return n
	})
}

var leaves = rapid.Custom(func(t *rapid.T) rule.Node {
	// A permutation, since rapid favours the first of a sample.
	field := rapid.Permutation(allFields()).Draw(t, "fields")[0]
	if oneIn(t, 6) {
		field = rule.Field{Name: Tags, Type: rule.List}
	}
	n := rule.Node{Field: field.Name, Operator: rapid.Permutation(field.Type.Operators()).Draw(t, "operators")[0]}
	var value any
	switch one := written(field); n.Operator {
	case "null", "notNull":
	case "in", "notIn":
		value = rapid.SliceOfN(one, 1, 3).Draw(t, "values")
	case "between", "notBetween":
		value = rapid.SliceOfN(one, 2, 2).Draw(t, "range")
	default:
		value = one.Draw(t, "value")
	}
	n.Value, _ = json.Marshal(value) // all of them encode
	return n
})

// written draws a value in one of the ways that a rule may spell it.
func written(field rule.Field) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		switch {
		case field.Values != nil && oneIn(t, 2):
			return rapid.SampledFrom(slices.Sorted(maps.Keys(field.Values))).Draw(t, "word")
		case field.Type == rule.List:
			return items.Draw(t, "item")
		case field.Type == rule.Number && oneIn(t, 2):
			return fractions.Draw(t, "number").String()
		case field.Type == rule.Number:
			return fractions.Draw(t, "number")
		case field.Type == rule.Datetime && oneIn(t, 3):
			return instants.Draw(t, "instant").Round(time.Hour).Format(rapid.SampledFrom([]string{time.DateOnly, time.DateTime}).Draw(t, "layout"))
		case field.Type == rule.Datetime && oneIn(t, 5):
			return map[string]any{"mode": "relative", "anchor": "today", "offset": rapid.IntRange(-2, 2).Draw(t, "offset"), "unit": "day"}
		case field.Type == rule.Datetime && oneIn(t, 2):
			return map[string]any{
				"mode": "relative", "anchor": rapid.SampledFrom([]string{"startOfDay", "endOfDay", "now"}).Draw(t, "anchor"),
				"offset": rapid.IntRange(-2, 2).Draw(t, "offset"), "unit": rapid.SampledFrom([]string{"day", "hour"}).Draw(t, "unit"),
			}
		default:
			return stored(t, field)
		}
	})
}
