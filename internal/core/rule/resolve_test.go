package rule_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/rule/ruletest"
	"github.com/sluice/sluice/internal/platform/fault"
)

var (
	fields = ruletest.Fields()
	clock  = rule.Clock{Now: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Zone: time.FixedZone("", 8*60*60)}
	sound  = leaf("name", "=", `"a"`)
)

func tree(t *testing.T, text string) (n rule.Node) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&n))
	return n
}

func leaf(field, operator, value string) string {
	return fmt.Sprintf(`{"field": %q, "operator": %q, "value": %s}`, field, operator, value)
}

func and(rules ...string) string {
	return `{"combinator": "and", "rules": [` + strings.Join(rules, ",") + `]}`
}

// prose is a dialect for reading.
type prose struct{}

func (prose) All(parts []string) string { return "all(" + strings.Join(parts, ", ") + ")" }
func (prose) Any(parts []string) string { return "any(" + strings.Join(parts, ", ") + ")" }
func (prose) Not(part string) string    { return "not " + part }
func (prose) Test(test rule.Condition) string {
	signs := map[rule.Op]string{
		rule.Present: "?", rule.OneOf: "=", rule.AtLeast: ">=", rule.AtMost: "<=",
		rule.Less: "<", rule.Greater: ">", rule.BeginsWith: "^",
	}
	return test.Field.Name + signs[test.Op] + strings.Join(test.Values, "|")
}

func resolved(t *testing.T, text string) string {
	t.Helper()
	require.NoError(t, rule.Check(tree(t, text)))
	condition, err := rule.Resolve(tree(t, text), fields, clock)
	require.NoError(t, err)
	return rule.Compile(condition, prose{})
}

func TestValuesAreCoerced(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		leaf("name", "=", `1.50`):                             "name=1.50",
		leaf("name", "=", `" a,b "`):                          "name= a,b ",
		leaf("name", "in", `" a , b\\,c,,"`):                  "name=a|b,c",
		leaf("name", "in", `[" a", true]`):                    "name= a|true",
		leaf("big", "in", `["+1", ".5", "2.", 1e3, " -0.0"]`): "big=1|0.5|2|1000|0",
		leaf("big", "notIn", `9007199254740993`):              "not big=9007199254740993",
		leaf("line", "in", `"招聘, 1, 7"`):                      "line=56|-1|7",
		leaf("active", "=", `"TRUE"`):                         "active=true",
		leaf("active", "!=", `0`):                             "not active=false",
		leaf("labels", "doesNotContain", `"a"`):               "not labels=a",
	} {
		assert.Equal(t, want, resolved(t, text), text)
	}
}

func TestTheBuildersOwnJSON(t *testing.T) {
	t.Parallel()
	const text = `{"id": "root", "combinator": "or", "not": false, "path": [], "rules": [
		{"id": "r-1", "path": [0], "field": "name", "operator": "beginsWith", "valueSource": "value", "value": "St", "disabled": true},
		{"id": "r-2", "field": "gone", "operator": "=", "value": "", "muted": true},
		{"id": "g-1", "combinator": "and", "rules": [], "muted": true},
		{"id": "g-2", "combinator": "AND", "not": true, "rules": [
			{"id": "r-3", "field": "price", "operator": "between", "value": "10,20"},
			{"id": "r-4", "field": "seen", "operator": "null", "value": ""}]}]}`
	assert.Equal(t, "any(name^St, not all(all(price>=10, price<=20), not seen?))", resolved(t, text))
	assert.Equal(t, `name beginsWith "St" or not (price between "10,20" and seen null "")`, tree(t, text).String())

	stored, err := json.Marshal(tree(t, text))
	require.NoError(t, err)
	assert.Equal(t, resolved(t, text), resolved(t, string(stored)))
}

func TestARefusalNamesItsPlace(t *testing.T) {
	t.Parallel()
	for node, want := range map[string]string{
		`{}`:  ": it needs a field",
		and(): ".rules: the group is empty",
		and(`{"field": "name", "operator": "null", "muted": true}`): ".rules: the group is empty",
		`{"combinator": "or"}`:                            ".rules: the group is empty",
		`{"combinator": "xor", "rules": [` + sound + `]}`: `.combinator: "xor" is not a combinator`,
		`{"rules": [` + sound + `,` + sound + `]}`:        `.combinator: "" is not a combinator`,
		`{"field": "name", "rules": []}`:                  ": it is either a group",
		`{"field": "name", "operator": null}`:             ".operator: it is required; in YAML, the operator null needs quotes",
		`{"field": "name", "operator": "="}`:              ".value: it needs a value",

		`{"field": "name", "operator": "=", "value": "city", "valueSource": "field"}`: ".valueSource: a field is compared with a value",

		leaf("Name", "=", `1`):                           `.field: "Name" is not a field of the dataset, which has name, stage`,
		leaf("name", "like", `1`):                        `.operator: name is a string field, which has no operator "like"`,
		leaf("big", "contains", `1`):                     ".operator: big is a number field",
		leaf("active", "<", `1`):                         ".operator: active is a boolean field",
		leaf("labels", "=", `1`):                         ".operator: labels is a list field",
		leaf("name", "=", `null`):                        ".value: it needs a value",
		leaf("name", "in", `["a", null]`):                ".value: it needs a value",
		leaf("name", "=", `["a"]`):                       ".value: expected a single value",
		leaf("name", "=", `"a\u0000"`):                   ".value: text cannot hold a NUL",
		leaf("name", "in", `"a\u0000b"`):                 ".value: text cannot hold a NUL",
		leaf("name", "in", `[]`):                         ".value: the list is empty",
		leaf("name", "notIn", `" , "`):                   ".value: the list is empty",
		leaf("big", "between", `[1]`):                    ".value: a range needs two values",
		leaf("big", "between", `"1,2,3"`):                ".value: a range needs two values",
		leaf("big", "=", `""`):                           `.value: "" is not a number`,
		leaf("big", "=", `"NaN"`):                        `.value: "NaN" is not a number`,
		leaf("big", "=", `1e999`):                        `.value: "1e999" is not a number`,
		leaf("big", "=", strings.Repeat("9", 310)):       `.value: "999`,
		leaf("line", "=", `"房产"`):                        `.value: "房产" is not a number, nor in the dictionary of line, which has 1, 招聘`,
		leaf("active", "=", `"yes"`):                     `.value: "yes" is not true or false`,
		leaf("seen", ">", `"2025-02-30"`):                `.value: "2025-02-30" is not a date`,
		leaf("seen", ">", `"9999-12-31T23:00:00Z"`):      ".value: the date is not in the years",
		leaf("seen", ">", `"0001-01-01T00:00:00+14:00"`): ".value: the date is not in the years",
		leaf("seen", ">", `{"mode": "absolute"}`):        ".value: a relative date is written",
		leaf("seen", ">", `{"ofset": 1}`):                ".value: a relative date is written",
		leaf("seen", ">", `{"offset": 1}`):               `.value: "" is not a unit`,
		leaf("seen", ">", `{"offset": 0.5}`):             ".value: the offset 0.5 is not a whole number",
		leaf("seen", ">", `{"anchor": "endOfTime"}`):     `.value: "endOfTime" is not an anchor`,

		leaf("seen", ">", `{"offset": -5000, "unit": "year"}`): ".value: the date is not in the years",

		leaf("seen", ">", `{"anchor": "today", "offset": 1, "unit": "hour"}`): ".value: today is a whole day",
	} {
		_, err := rule.Resolve(tree(t, and(sound, and(`{"muted": true}`, sound, node))), fields, clock)
		require.ErrorContains(t, err, "rule.rules[1].rules[2]"+want, node)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func TestCheckReportsAllThatNeedsNoFields(t *testing.T) {
	t.Parallel()
	n := tree(t, and(leaf("any", "=", `{}`), leaf("any", "like", `1`), and()))
	n.Muted = true
	problems, _ := errors.AsType[rule.Problems](rule.Check(n))
	var places []string
	for _, problem := range problems {
		places = append(places, problem.Place)
	}
	assert.Equal(t, []string{"rules[1].operator", "rules[2].rules", "muted"}, places)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		limit int
		build func(n int) string
		want  string
	}{
		{rule.MaxDepth, func(n int) string { return strings.Repeat(`{"rules": [`, n) + sound + strings.Repeat("]}", n) }, "nest at most 16 deep"},
		{rule.MaxNodes, func(n int) string { return and(strings.Repeat(sound+",", n-2) + sound) }, "over the limit"},
		{rule.MaxValues, func(n int) string { return and(sound, leaf("name", "in", `"`+strings.Repeat("a,", n-1)+`"`)) }, "over the limit"},
	} {
		_, err := rule.Resolve(tree(t, test.build(test.limit)), fields, clock)
		require.NoError(t, err)
		_, err = rule.Resolve(tree(t, test.build(test.limit+1)), fields, clock)
		require.ErrorContains(t, err, test.want)
	}
}

func TestRulesThatSelectEverybodyOrNobodyGetAWarning(t *testing.T) {
	t.Parallel()
	for text, doubts := range map[string]int{
		leaf("price", "between", `[10, 9]`):  1,
		leaf("price", "between", `[9, 10]`):  0,
		leaf("price", "between", `[9, 9.0]`): 0,
		leaf("name", "notBetween", `"b,a"`):  1,
		leaf("name", "doesNotEndWith", `""`): 1,
		leaf("name", "=", `""`):              0,

		leaf("seen", "between", `["2025-03-01 00:00:00.5", "2025-03-01"]`): 0,
		leaf("seen", "between", `["2025-03-02", "2025-03-01"]`):            1,
		leaf("seen", "between", `["2025-03-01", "2025-03-01 00:00:00.5"]`): 0,
	} {
		resolved(t, and(text))
		assert.Len(t, rule.Warnings(tree(t, and(text)), fields, clock), doubts, text)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(and(sound, leaf("name", "in", `"a, b"`)))
	for _, field := range fields {
		f.Add(leaf(field.Name, "between", `["1", {"mode": "relative", "anchor": "endOfMonth", "offset": -1, "unit": "month"}]`))
		f.Add(leaf(field.Name, ">", `"2025-03-01 09:00"`))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var n rule.Node
		if json.Unmarshal([]byte(text), &n) != nil {
			t.Skip("it is no tree")
		}
		rule.Warnings(n, fields, clock)
		if condition, err := rule.Resolve(n, fields, clock); err == nil {
			assert.NotEmpty(t, rule.Compile(condition, prose{})+n.String())
		} else {
			assert.Equal(t, fault.Invalid, fault.KindOf(err))
		}
	})
}
