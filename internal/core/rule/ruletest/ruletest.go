// Package ruletest checks that every driver gives a rule the same meaning. A driver's test stores [Rows] on its server, and
// [Check] compares what random rules select there with what [Matches] selects.
package ruletest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/zone"
)

// Tags is the list field that Sluice adds to every dataset.
const Tags = "tags"

// Fields returns the fields of the rows, except Tags.
func Fields() []rule.Field {
	return []rule.Field{
		{Name: "name", Type: rule.String},
		{Name: "stage", Type: rule.String, Values: map[string]json.RawMessage{"新": []byte(`"a"`), "a": []byte(`"%"`)}},
		{Name: "big", Type: rule.Number},
		{Name: "price", Type: rule.Number},
		{Name: "line", Column: "product_line", Type: rule.Number, Values: map[string]json.RawMessage{"招聘": []byte(`56`), "1": []byte(`"-1"`)}},
		{Name: "active", Type: rule.Boolean},
		{Name: "seen", Type: rule.Datetime},
		{Name: "labels", Type: rule.List},
		{Name: "city", Column: "attrs.city", Type: rule.String},
		{Name: "score", Column: "attrs.score", Type: rule.Number},
		{Name: "paid", Column: "attrs.paid", Type: rule.Boolean},
		{Name: "born", Column: "attrs.born", Type: rule.Datetime},
		{Name: "skills", Column: "attrs.skills", Type: rule.List},
	}
}

func allFields() []rule.Field { return append(Fields(), rule.Field{Name: Tags, Type: rule.List}) }

// Row is a member.
type Row struct {
	Key string
	// Values has, by field, a string, a json.Number, a bool, a time.Time, a []string or nil.
	Values map[string]any
}

// MarshalJSON writes the row by its columns, with the key as id and the map column as an object.
func (r Row) MarshalJSON() ([]byte, error) {
	attrs := map[string]any{}
	columns := map[string]any{"id": r.Key, "attrs": attrs}
	for _, field := range allFields() {
		value, given := r.Values[field.Name]
		switch key, mapped := strings.CutPrefix(field.Column, "attrs."); {
		case !given:
		case mapped:
			attrs[key] = value
		case key != "":
			columns[key] = value
		default:
			columns[field.Name] = value
		}
	}
	return json.Marshal(columns)
}

// Check tests generated rules, as many as rapid's flags say. selected returns the keys that the driver selects among the rows.
func Check(t *testing.T, rows []Row, selected func(tree rule.Node, clock rule.Clock) ([]string, error)) {
	t.Helper()
	agree := func(t require.TestingT, tree rule.Node, clock rule.Clock) (want []string) {
		for _, row := range rows {
			if Matches(tree, row, clock) {
				want = append(want, row.Key)
			}
		}
		got, err := selected(tree, clock)
		require.NoError(t, err, "%s", tree)
		require.ElementsMatch(t, want, got, "%s\nat %s in %s", tree, clock.Now, clock.Zone)
		return want
	}
	// A short search may never pair an operator with the one character that a dialect fails to escape for it.
	for _, operator := range rule.String.Operators() {
		for _, piece := range pieces {
			var value any = piece
			if slices.Contains([]string{"in", "notIn", "between", "notBetween"}, operator) {
				value = []string{piece, piece + piece}
			}
			raw, _ := json.Marshal(value) // text always encodes
			agree(t, rule.Node{Field: "name", Operator: operator, Value: raw}, rule.Clock{Zone: time.UTC})
		}
	}
	// Nor may it pair each operator with a day alone. New York's 9th has only 23 hours.
	newYork, err := zone.Name("America/New_York").Load()
	require.NoError(t, err)
	for _, operator := range rule.Datetime.Operators() {
		value := json.RawMessage(`"2025-03-09"`)
		if arity := rule.ArityOf(operator); arity == rule.Two || arity == rule.Many {
			value = json.RawMessage(`["2025-03-07", "2025-03-09"]`)
		}
		agree(t, rule.Node{Field: "seen", Operator: operator, Value: value}, rule.Clock{Zone: newYork})
	}
	var checks, telling int
	rapid.Check(t, func(t *rapid.T) {
		keys := agree(t, group(3).Draw(t, "rule"), clocks.Draw(t, "clock"))
		if checks++; len(keys) > 0 && len(keys) < len(rows) {
			telling++
		}
	})
	require.Greater(t, telling, checks/2, "most rules must select some rows and not all, or they show little")
}
