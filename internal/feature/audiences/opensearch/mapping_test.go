package opensearch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

func TestInexactFieldsAreRefusedInRulesAndKeptInRecords(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"bio": {"type": "text"}, "mail": {"type": "keyword", "normalizer": "lowercase"}, "hidden": {"type": "long", "index": false},
		"calls": {"type": "nested", "properties": {"by": {"type": "keyword"}}}, "pool": {"type": "keyword", "null_value": "none"},
		"from": {"type": "ip", "copy_to": "all"}, "all": {"type": "keyword"}, "extra": {"type": "object", "dynamic": false}`,
		`{"bio": "Big Fish", "mail": "A@b", "hidden": "7", "calls": [{"by": "x"}, {"by": "y"}], "pool": null, "from": "10.0.0.1", "extra": {"a": 1}}`)
	s := newSite(t, i.server)
	found := open(t, i.server, i.name, "_id")
	declared := open(t, i.server, i.name, "_id", rule.Field{Name: "extra.a", Type: rule.Number}, rule.Field{Name: "from", Type: rule.Datetime})
	for field, why := range map[string]string{
		"bio": "analysed text", "mail": "normalizer lowercase", "hidden": "not indexed", "calls.by": "nested", "pool": "null_value",
		"from": "mapped as ip", "all": "copied", "extra.a": "not in the mapping",
	} {
		_, err := rule.Resolve(rule.Node{Field: field, Operator: "null"}, append(found.Fields(), declared.Fields()...), rule.Clock{})
		require.ErrorContains(t, err, field+" cannot be matched exactly: in "+i.name)
		require.ErrorContains(t, err, why)
	}
	assert.Equal(t, []string{`1{"all":null,"bio":"Big Fish","calls.by":["x","y"],"from":"10.0.0.1","hidden":7,"mail":"A@b","pool":null}`},
		s.Scan(found, dataset.Query{Records: true}))
	assert.Equal(t, []string{`1{"extra.a":1,"from":"10.0.0.1"}`}, s.Scan(declared, dataset.Query{Records: true}))
}

func TestIndicesThatDisagreeAreEachAskedInTheirOwnWay(t *testing.T) {
	t.Parallel()
	old := newIndex(t, "", `"code": {"type": "keyword"}, "n": {"type": "byte"}, "mixed": {"type": "keyword"},
		"at": {"type": "date", "format": "epoch_second"}, "count": {"type": "alias", "path": "n"}`, `{"code": "A a", "n": 5, "mixed": "10", "at": 86400}`)
	young := newIndex(t, "", "", `{"code": "B b", "n": 5000, "mixed": 9, "at": "2025-01-02T03:04:05+08:00", "o.only": true}`)
	alias := old.name + "-all"
	old.ask(http.MethodPut, "/_alias/"+alias, "")
	young.ask(http.MethodPut, "/_alias/"+alias, "")
	s := newSite(t, old.server)
	for _, table := range []string{alias, old.name + "*", old.name + "," + young.name} {
		r := open(t, old.server, table, "code")
		assert.Equal(t, []string{
			`A a{"at":"1970-01-02T00:00:00.000Z","code":"A a","count":5,"mixed":"10","n":5,"o.only":null}`,
			`B b{"at":"2025-01-01T19:04:05.000Z","code":"B b","count":null,"mixed":"9","n":5000,"o.only":true}`,
		}, s.Scan(r, dataset.Query{Records: true}))
		assert.Equal(t, []string{"B b"}, s.Scan(r, s.Where(r, "code", "endsWith", " b")))
		assert.Equal(t, []string{"A a"}, s.Scan(r, s.Where(r, "n", "<", 1000)))
		assert.Equal(t, []string{"A a"}, s.Scan(r, s.Where(r, "o.only", "!=", true)))
		assert.Equal(t, []string{"B b"}, s.Scan(r, dataset.Query{Keys: []string{"B b", "a"}}))
		_, err := rule.Resolve(rule.Node{Field: "mixed", Operator: "null"}, r.Fields(), rule.Clock{})
		require.ErrorContains(t, err, "declare its type")
	}
	r := open(t, old.server, alias, "code", rule.Field{Name: "mixed", Type: rule.Number})
	assert.Equal(t, []string{"A a", "B b"}, s.Scan(r, s.Where(r, "mixed", "between", []int{9, 10})))
}

func TestALongValueBesideAShortOneIsMatched(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", "", `{"notes": ["short", "`+strings.Repeat("z", 300)+` refund"]}`, `{"notes": "short"}`)
	s, r := newSite(t, i.server), open(t, i.server, i.name, "_id")
	for operator, value := range map[string]string{"contains": "refund", "beginsWith": "z", "endsWith": "refund", ">": "y"} {
		assert.Equal(t, []string{"1"}, s.Scan(r, s.Where(r, "notes", operator, value)), operator)
	}
}

func TestAnIndexedValueIsNotReadAgainFromTheSource(t *testing.T) {
	t.Parallel()
	// A script gets both of these as the double 1.1.
	i := newIndex(t, "", `"code": {"type": "keyword", "ignore_above": 256}`, `{"code": 1.10}`, `{"code": 1.1}`)
	s, r := newSite(t, i.server), open(t, i.server, i.name, "_id")
	assert.Equal(t, []string{"2"}, s.Scan(r, s.Where(r, "code", "endsWith", ".1")))
}

func TestAnAliasKeepsItsFilter(t *testing.T) {
	t.Parallel()
	i := numbered(t, 5)
	i.ask(http.MethodPut, "/_alias/"+i.name+"-few", `{"filter": {"range": {"id": {"lte": 2}}}}`)
	assert.Equal(t, []string{"1", "2"}, newSite(t, i.server).Scan(open(t, i.server, i.name+"-few", "id"), dataset.Query{}))
}

func TestKeys(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"n": {"type": "unsigned_long"}, "plain": {"type": "keyword", "doc_values": false}, "bio": {"type": "text"}, "f": {"type": "float"}`,
		`{"n": 18446744073709551615, "plain": "a\"b"}`, `{"n": 7, "plain": ["x", "y"]}`, `{"plain": ""}`, `{"plain": "a\u0000"}`)
	s := newSite(t, i.server)
	assert.Equal(t, []string{"18446744073709551615", "7", "∅", "∅"}, s.Scan(open(t, i.server, i.name, "n"), dataset.Query{}))
	assert.Equal(t, []string{"18446744073709551615"},
		s.Scan(open(t, i.server, i.name, "n"), dataset.Query{Keys: []string{"18446744073709551615", "07", "7.0", "-1", "x"}}))
	assert.Equal(t, []string{"", `a"b`, "∅", "∅"}, s.Scan(open(t, i.server, i.name, "plain"), dataset.Query{}))
	assert.Equal(t, []string{"2", "3", "4"}, s.Scan(open(t, i.server, i.name, "_id"), dataset.Query{Keys: append(series(2, 99_999, "%d"), "")}))
	for key, why := range map[string]string{"bio": "analysed text", "f": "mapped as float", "nope": "has no column nope"} {
		_, err := tryOpen(t, i.server, i.name, key)
		require.ErrorContains(t, err, why)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
	_, err := tryOpen(t, i.server, i.name, "n", rule.Field{Name: "f", Type: rule.Datetime})
	require.ErrorContains(t, err, "cannot be read as a datetime")
}

func TestNumbersAndDatesCompareAsTheyAreHeld(t *testing.T) {
	t.Parallel()
	type held struct{ mapping, stored, asked string }
	const numbers, dates = "-1e50 -128.5 -0.1 0 1e-60 0.07 0.0700000000000000000001 0.1 0.104 0.29 1.15 127 127.5 1e50",
		"0001-01-02T00:00:00Z 1969-12-31T23:59:59.999Z 1970-01-01T00:00:00Z 2025-01-01T00:00:00Z 2025-01-01T00:00:00.0005Z 2025-01-01T00:00:00.001Z 9999-01-01T00:00:00Z"
	s := newSite(t, numbered(t, 0).server)
	for _, c := range []held{
		{`"byte"`, "-128 0 127", numbers},
		{`"unsigned_long"`, "0 127 18446744073709551615", numbers},
		{`"float"`, "-0.1 -0.0 0 0.07 0.1", numbers},
		{`"double"`, "-0.1 -0.0 0 0.07 0.1", numbers},
		{`"scaled_float", "scaling_factor": 100`, "-0.1 0 0.07 0.1 0.29 1.15", numbers},
		{`"date"`, "1969-12-31T23:59:59.999Z 2025-01-01T00:00:00Z 2025-01-01T00:00:00.001Z", dates},
		{`"date_nanos"`, "1970-01-01T00:00:00Z 2025-01-01T00:00:00.0005Z", dates},
	} {
		var documents []string
		for value := range strings.FieldsSeq(c.stored) {
			documents = append(documents, fmt.Sprintf(`{"k": %q, "v": %[1]q}`, value))
		}
		i := newIndex(t, "", `"k": {"type": "keyword"}, "v": {"type": `+c.mapping+`}`, documents...)
		r := open(t, i.server, i.name, "k")
		for asked := range strings.FieldsSeq(c.asked) {
			for _, operator := range []string{"<", "<=", "=", ">=", ">", "in"} {
				var want []string
				for stored := range strings.FieldsSeq(c.stored) {
					if strings.Contains(strings.Replace(operator, "in", "=", 1), []string{"<", "=", ">"}[compare(stored, asked)+1]) {
						want = append(want, stored)
					}
				}
				var value any = asked
				if operator == "in" {
					value = strings.Repeat(asked+",", 20)
				}
				assert.ElementsMatch(t, want, s.Scan(r, s.Where(r, "v", operator, value)), "%s %s %s", c.mapping, operator, asked)
			}
		}
	}
}

func compare(a, b string) int {
	if first, err := time.Parse(time.RFC3339, a); err == nil {
		second, _ := time.Parse(time.RFC3339, b)
		return first.Compare(second)
	}
	return decimal.RequireFromString(a).Cmp(decimal.RequireFromString(b))
}

func TestLargeRulesAreAnsweredOrRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"id": {"type": "long"}, "name": {"type": "keyword"}`, `{"id": 1, "name": "1"}`, `{"id": 2000000, "name": "x"}`)
	s := newSite(t, i.server)
	r := s.Open(s.Dataset(i.name, "id"), time.UTC)
	leaves := func(count int, format string) string { return strings.Join(series(1, count, format), ",") }
	deep := `{"field": "id", "operator": "!=", "value": 1}`
	for depth := range rule.MaxDepth {
		deep = fmt.Sprintf(`{"not": %t, "combinator": "or", "rules": [{"field": "name", "operator": "=", "value": "y"}, %s]}`, depth > 0, deep)
	}
	ranges := func(count int) string {
		return `{"combinator": "or", "rules": [` + leaves(count, `{"field": "id", "operator": "between", "value": [%d, %[1]d0]}`) + `]}`
	}
	scan := func(text string) (int, error) {
		var tree rule.Node
		require.NoError(t, json.Unmarshal([]byte(text), &tree))
		where, err := rule.Resolve(tree, r.Fields(), rule.Clock{})
		require.NoError(t, err)
		return count(t, r, dataset.Query{Where: where})
	}
	for name, text := range map[string]string{
		"deep":   deep,
		"values": `{"field": "id", "operator": "in", "value": [` + leaves(rule.MaxValues, "%d") + `]}`,
		"ranges": ranges(500),
		"probes": `{"combinator": "and", "rules": [{"field": "tags", "operator": "null"},` +
			leaves(250, `{"field": "name", "operator": "doesNotContain", "value": "%d"}`) + `]}`,
	} {
		rows, err := scan(text)
		require.NoError(t, err, name)
		assert.Equal(t, 1, rows, name)
	}
	_, err := scan(ranges(rule.MaxNodes - 1))
	require.ErrorContains(t, err, "raise indices.query.bool.max_clause_count")
	assert.False(t, fault.Transient(err))
}
