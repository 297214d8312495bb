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

// reading is what the script takes a value for.
type reading string

const (
	asText    reading = "text"
	asNumber  reading = "number"
	asInstant reading = "instant" // in microseconds
)

type scriptParams struct {
	Field    string       `json:"field"`
	InSource bool         `json:"inSource"`
	As       reading      `json:"as"`
	Tests    []scriptTest `json:"tests"`
	// IgnoreAbove leaves the shorter values of _source to the index, which has their spelling: a script gets 1.10 as 1.1.
	IgnoreAbove int `json:"ignoreAbove"`
}

type scriptTest struct {
	Op    string   `json:"op"`
	Asked []string `json:"asked"` // in order
}

var scriptOps = map[rule.Op]string{
	rule.Present: "present", rule.OneOf: "in", rule.Contains: "contains", rule.BeginsWith: "beginsWith", rule.EndsWith: "endsWith",
}

// scripted runs the script on the documents that match among. It scores them, since a filter's script has no _source.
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

// orIgnored adds to what the index finds the values that were too long for it. A document that has an indexed value may
// have a long one beside it, and nothing but its _source says so.
func (c column) orIgnored(indexed object, as reading, tests []rule.Condition) object {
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

// ignores counts as Java does, in UTF-16.
func (c column) ignores(text string) bool { return len(utf16.Encode([]rune(text))) > c.ignoreAbove }
