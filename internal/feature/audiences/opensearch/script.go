package opensearch

import (
	_ "embed"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/core/rule"
)

// script scores 1 where one of a field's values passes every test. It never changes, so the server compiles it once and
// users' text is only ever a parameter.
//
//go:embed script.painless
var script string

// scriptType is the type as which the script reads a value.
type scriptType string

const (
	asText    scriptType = "text"
	asNumber  scriptType = "number"
	asInstant scriptType = "instant" // in microseconds
)

type scriptParams struct {
	Field    string       `json:"field"`
	InSource bool         `json:"inSource"`
	As       scriptType   `json:"as"`
	Tests    []scriptTest `json:"tests"`
	// IgnoreAbove makes the script skip shorter values. The index tests those, and has their exact spelling, while a script sees 1.10 as 1.1.
	IgnoreAbove int `json:"ignoreAbove"`
}

type scriptTest struct {
	Op    string   `json:"op"`
	Asked []string `json:"asked"` // in order
}

var scriptOps = map[rule.Op]string{
	rule.Present: "present", rule.OneOf: "in", rule.Contains: "contains", rule.BeginsWith: "beginsWith", rule.EndsWith: "endsWith",
}

// scripted runs the script on the documents that match among. It uses script_score, because a filter's script cannot read _source.
func scripted(among object, params scriptParams, tests []rule.Condition) object {
	order := strings.Compare
	if params.As != asText {
		order = func(a, b string) int { return decimal.RequireFromString(a).Cmp(decimal.RequireFromString(b)) }
	}
	for _, test := range tests {
		params.Tests = append(params.Tests, scriptTest{scriptOps[test.Op] + bounds[test.Op], slices.SortedFunc(slices.Values(test.Values), order)})
	}
	return object{"script_score": object{"query": among, "min_score": 1, "script": object{"source": script, "params": params}}}
}

// orIgnored widens a query to the values that ignore_above kept out of the index. A document with an indexed value may also
// have a long value, and only its _source shows that.
func (c column) orIgnored(indexed object, as scriptType, tests []rule.Condition) object {
	if c.ignoreAbove == 0 {
		return indexed
	}
	var among []object
	if c.text != "" {
		among = append(among, exists(c.text))
	}
	switch test := tests[0]; {
	case test.Op == rule.Present:
		among = append(among, not(exists(c.path)))
	case test.Op == rule.OneOf && as == asText && !slices.ContainsFunc(test.Values, c.ignores):
		return indexed
	}
	return anyOf(indexed, scripted(allOf(among...), scriptParams{Field: c.source, InSource: true, As: as, IgnoreAbove: c.ignoreAbove}, tests))
}

// ignores reports whether a text is longer than ignore_above. It counts UTF-16 units, as Java does.
func (c column) ignores(text string) bool { return len(utf16.Encode([]rune(text))) > c.ignoreAbove }
