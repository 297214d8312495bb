package opensearch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// object is a JSON object in a request. Its keys are often the names of users' fields.
type object map[string]any

func allOf(parts ...object) object { return joined("filter", "match_all", parts) }

func anyOf(parts ...object) object { return joined("should", "match_none", parts) }

func not(part object) object { return object{"bool": object{"must_not": part}} }

func exists(path string) object { return object{"exists": object{"field": path}} }

func joined(occur, none string, parts []object) object {
	switch len(parts) {
	case 0:
		return object{none: object{}}
	case 1:
		return parts[0]
	default:
		return object{"bool": object{occur: parts}}
	}
}

// matches builds the query for the matching rows. Each probe becomes a named query, whose name is its position.
func (s *schema) matches(query dataset.Query) object {
	where := s.condition(query.Where, false)
	if query.Keys != nil {
		where = allOf(where, s.each(s.key, func(c column) object { return s.texts(c, rule.Condition{Op: rule.OneOf, Values: query.Keys}) }))
	}
	if len(query.Probes) == 0 {
		return where
	}
	probes := make([]object, len(query.Probes))
	for i, probe := range query.Probes {
		probes[i] = object{"bool": object{"filter": s.condition(probe, false), "_name": strconv.Itoa(i)}}
	}
	// Where nothing is scored, the server drops these from the search and tries them only on the hits.
	return object{"constant_score": object{"filter": object{"bool": object{"filter": where, "should": probes, "minimum_should_match": 0}}}}
}

// condition builds the query for a condition. It pushes negations down to the tests, so the query nests no deeper than the rule's groups.
func (s *schema) condition(c rule.Condition, negated bool) object {
	var test object
	switch {
	case c.Op == rule.Not:
		return s.condition(c.Parts[0], !negated)
	case c.Field != nil:
		test = s.test(c)
	case isRange(c):
		test = s.test(c.Parts...)
	default:
		parts := make([]object, len(c.Parts))
		for i, part := range c.Parts {
			parts[i] = s.condition(part, negated)
		}
		if (c.Op == rule.All) != negated {
			return allOf(parts...)
		}
		return anyOf(parts...)
	}
	if negated {
		return not(test)
	}
	return test
}

// isRange reports whether a condition is a between. That becomes one clause, so a single value must pass both ends.
func isRange(c rule.Condition) bool {
	return c.Op == rule.All && len(c.Parts) == 2 && c.Parts[0].Op == rule.AtLeast && c.Parts[1].Op == rule.AtMost &&
		c.Parts[0].Field.Name == c.Parts[1].Field.Name
}

// each builds a query for each way in which the indices store a field. It leaves out an index that lacks the field, because
// the server would there take `exists` on time to mean time.max.
func (s *schema) each(h fieldColumns, ask func(column) object) object {
	if len(h[0].indices) == s.indexCount {
		return ask(h[0].column)
	}
	parts := make([]object, len(h))
	for i, holder := range h {
		parts[i] = allOf(object{"terms": object{"_index": holder.indices}}, ask(holder.column))
	}
	return anyOf(parts...)
}

// test builds the query for one test, or for the two ends of a range.
func (s *schema) test(tests ...rule.Condition) object {
	field := tests[0].Field
	return s.each(s.columns[field.Name], func(c column) object {
		switch {
		case field.Type == rule.Boolean:
			return s.booleans(c, tests[0])
		case field.Type == rule.Number && c.is(keyword):
			return decimals(c, tests)
		case field.Type == rule.Number:
			return s.numbers(c, tests)
		case field.Type == rule.Datetime:
			return instants(c, tests)
		default:
			return s.texts(c, tests...)
		}
	})
}

func (s *schema) terms(c column, values []string) object {
	var parts []object
	for chunk := range slices.Chunk(values, s.maxTerms) {
		parts = append(parts, object{"terms": object{c.path: chunk}})
	}
	return anyOf(parts...)
}

var (
	bounds    = map[rule.Op]string{rule.Less: "lt", rule.AtMost: "lte", rule.Greater: "gt", rule.AtLeast: "gte"}
	wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)
)

func (s *schema) texts(c column, tests ...rule.Condition) object {
	if c.isConstant { // on which the server takes * for a wildcard, in any query
		if slices.ContainsFunc(tests, func(test rule.Condition) bool { return !passes(c.constant, test) }) {
			return anyOf()
		}
		return allOf()
	}
	if op := tests[0].Op; c.scanned && op != rule.Present && op != rule.OneOf {
		return c.orIgnored(scripted(exists(c.path), scriptParams{Field: c.path, As: asText}, tests), asText, tests)
	}
	var indexed object
	switch test := tests[0]; test.Op {
	case rule.Present: // never of c.text alone: the server's count would miss the texts that have no word
		indexed = exists(c.path)
	case rule.OneOf:
		indexed = s.terms(c, slices.DeleteFunc(slices.Clone(test.Values), func(text string) bool { return !c.canHold(text) }))
	case rule.BeginsWith:
		indexed = object{"prefix": object{c.path: test.Values[0]}}
	case rule.EndsWith:
		indexed = object{"wildcard": object{c.path: "*" + wildcards.Replace(test.Values[0])}}
	case rule.Contains:
		indexed = object{"wildcard": object{c.path: "*" + wildcards.Replace(test.Values[0]) + "*"}}
	default:
		ends := object{}
		for _, end := range tests {
			ends[bounds[end.Op]] = end.Values[0]
		}
		indexed = object{"range": object{c.path: ends}}
	}
	return c.orIgnored(indexed, asText, tests)
}

// passes applies a test to a text.
func passes(text string, test rule.Condition) bool {
	switch test.Op {
	case rule.Present:
		return true
	case rule.OneOf:
		return slices.Contains(test.Values, text)
	case rule.BeginsWith:
		return strings.HasPrefix(text, test.Values[0])
	case rule.EndsWith:
		return strings.HasSuffix(text, test.Values[0])
	case rule.Contains:
		return strings.Contains(text, test.Values[0])
	case rule.Less, rule.AtLeast:
		return (text < test.Values[0]) == (test.Op == rule.Less)
	default:
		return (text > test.Values[0]) == (test.Op == rule.Greater)
	}
}

// canHold is false for a text that the server would refuse, or would take for another value: 007 is not the key 7.
func (c column) canHold(text string) bool {
	if !c.integer() {
		return text != "" || !c.is(idField)
	}
	number, ok := parseNumber(text)
	return ok && c.nearest(number).String() == text
}

func (s *schema) booleans(c column, test rule.Condition) object {
	switch {
	case c.is(keyword):
		var spellings []object
		for _, flag := range [][2]string{{"true", "1"}, {"false", "0"}} {
			if test.Op == rule.Present || test.Values[0] == flag[0] {
				spellings = append(spellings, object{"term": object{c.path: object{"value": flag[0], "case_insensitive": true}}}, s.terms(c, flag[1:]))
			}
		}
		return anyOf(spellings...)
	case test.Op == rule.Present:
		return exists(c.path)
	case c.is("boolean"):
		return s.terms(c, test.Values)
	}
	zero := s.numbers(c, []rule.Condition{{Op: rule.OneOf, Values: []string{"0"}}})
	if test.Values[0] == "true" {
		return allOf(exists(c.path), not(zero))
	}
	return zero
}
