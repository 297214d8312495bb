package opensearch_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/rule"
)

// In these tests an index holds what Elasticsearch would index, and the driver gets the mapping that Elasticsearch would show.

func TestNamesWithDotsUnderSubobjects(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"shop": {"properties": {"address": {"properties": {"city": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}}}}`,
		`{"shop.address.city": "Oslo"}`, `{"shop": {"address.city": "Rome"}}`, `{"shop": {"address": {"city": "Rome"}}}`, `{}`)
	const city = `{"type": "text", "fields": {"raw": {"type": "keyword"}}}`
	s := newSite(t, i.server)
	for _, mapping := range []string{
		`{"subobjects": false, "properties": {"shop.address.city": ` + city + `}}`,
		`{"dynamic": "false", "properties": {"shop": {"subobjects": false, "properties": {"address.city": ` + city + `}}}}`,
		`{"subobjects": "auto", "properties": {"shop.address": {"properties": {"city": ` + city + `}}}}`,
	} {
		r := open(t, withMappings(t, i.server, map[string]string{i.name: `{"mappings": ` + mapping + `}`}), i.name, "_id")
		assert.Equal(t, []string{"2", "3"}, s.Scan(r, s.Where(r, "shop.address.city", "=", "Rome")), mapping)
		assert.Equal(t, []string{`1{"shop.address.city":"Oslo"}`, `2{"shop.address.city":"Rome"}`, `3{"shop.address.city":"Rome"}`, `4{"shop.address.city":null}`},
			s.Scan(r, dataset.Query{Records: true}), mapping)
	}
}

func TestAFieldIsNotTakenForThoseThatBeginWithItsName(t *testing.T) {
	t.Parallel()
	plain := newIndex(t, "", `"k": {"type": "keyword"}, "host": {"type": "keyword"}`, `{"k": "plain", "host": "a"}`)
	dotted := newIndex(t, "", `"k": {"type": "keyword"}, "host.name": {"type": "keyword"}`, `{"k": "dotted", "host": {"name": "b"}}`)
	mapped := func(fields string) string {
		return `{"mappings": {"subobjects": false, "properties": {"k": {"type": "keyword"}, ` + fields + `}}}`
	}
	const host, name = `"host": {"type": "keyword"}`, `"host.name": {"type": "keyword"}`
	s := newSite(t, plain.server)
	r := open(t, withMappings(t, plain.server, map[string]string{plain.name: mapped(host), dotted.name: mapped(name)}), plain.name+","+dotted.name, "k")
	assert.Equal(t, []string{"plain"}, s.Scan(r, s.Where(r, "host", "notNull", nil)))
	r = open(t, withMappings(t, plain.server, map[string]string{dotted.name: mapped(host + "," + name)}), dotted.name, "k")
	assert.Equal(t, []string{`dotted{"host":null,"host.name":"b","k":"dotted"}`}, s.Scan(r, dataset.Query{Records: true}))
}

func TestAPassthroughFieldNeedsNoPrefix(t *testing.T) {
	t.Parallel()
	const id = `"properties": {"id": {"type": "keyword"}}`
	i := newIndex(t, "", `"low": {`+id+`}, "high": {`+id+`}`, `{"low": {"id": "a"}, "high": {"id": "b"}}`, `{"low": {"id": "b"}}`)
	s := newSite(t, i.server)
	for _, mapping := range []string{
		`{"properties": {"low": {"type": "passthrough", "priority": 1, ` + id + `}, "high": {"type": "passthrough", "priority": 2, ` + id + `}}}`,
		`{"prefix_properties": {"low": {"passthrough": 1}, "high": {"passthrough": 2}}, "properties": {"low.id": {"type": "keyword"}, "high.id": {"type": "keyword"}}}`,
	} {
		r := open(t, withMappings(t, i.server, map[string]string{i.name: `{"mappings": ` + mapping + `}`}), i.name, "_id", rule.Field{Name: "id"})
		query := s.Where(r, "id", "=", "b")
		query.Records = true
		assert.Equal(t, []string{`1{"id":"b"}`}, s.Scan(r, query), mapping)
	}
}

func TestOtherKindsOfKeywordAreMatchedExactly(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"labels": {"properties": {"tier": {"type": "keyword", "ignore_above": 4}}}, "url": {"type": "keyword"},
		"gauge": {"type": "long", "index": false}, "kind": {"type": "constant_keyword", "value": "shop"}`,
		`{"labels": {"tier": "gold"}, "url": "a*b", "gauge": 1, "kind": "shop"}`, `{"labels": {"tier": "silver"}, "url": "a😀b", "gauge": 2}`)
	address := withMappings(t, i.server, map[string]string{i.name: `{"mappings": {"properties": {"labels": {"type": "flattened", "ignore_above": 4},
		"url": {"type": "wildcard"}, "gauge": {"type": "long", "index": false}, "kind": {"type": "constant_keyword", "value": "shop"}}}}`})
	s, r := newSite(t, i.server), open(t, address, i.name, "_id", rule.Field{Name: "labels.tier"}, rule.Field{Name: "url"}, rule.Field{Name: "gauge"}, rule.Field{Name: "kind"})
	for _, test := range []struct {
		field, operator, value string
		want                   []string
	}{
		{"labels.tier", "=", "gold", []string{"1"}},
		{"labels.tier", "contains", "l", []string{"1", "2"}},
		{"labels.tier", "<", "h", []string{"1"}},
		{"url", "contains", "*", []string{"1"}},
		{"url", "endsWith", "😀b", []string{"2"}},
		{"gauge", ">", "1", []string{"2"}},
		{"kind", "=", "shop", []string{"1", "2"}},
		{"kind", "=", "s*", nil},
		{"kind", "beginsWith", "s*", nil},
		{"kind", "between", "shop,shot", []string{"1", "2"}},
		{"kind", "<", "shop", nil},
		{"kind", "contains", "ho", []string{"1", "2"}},
	} {
		query := s.Where(r, test.field, test.operator, test.value)
		assert.Equal(t, test.want, s.Scan(r, query), test)
		assert.NotRegexp(t, `"(wildcard|range)":\{"(labels|url)`, r.Compile(query).Text, "Elasticsearch refuses these, or misses documents")
	}
	assert.Equal(t, []string{`2{"labels.tier":"silver","url":"a😀b","gauge":2,"kind":"shop"}`}, s.Scan(r, dataset.Query{Keys: []string{"2"}, Records: true}))
}

func TestARuntimeFieldHidesTheMappedOne(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"cents": {"type": "long"}`, `{"cents": 250}`, `{"cents": 900}`)
	const script = `"script": {"source": "emit(doc['cents'].value / 100)"}`
	i.ask(http.MethodPut, "/_mapping", `{"derived": {"euros": {"type": "long", `+script+`}}}`)
	s := newSite(t, i.server)
	address := withMappings(t, i.server, map[string]string{i.name: `{"mappings": {"properties": {"euros": {"type": "text"}},
		"runtime": {"euros": {"type": "long", ` + script + `}, "cents": {"type": "long"}, "undeclared": {"type": "long", ` + script + `}}}}`})
	r := open(t, address, i.name, "_id")
	query := s.Where(r, "euros", ">", 2)
	query.Records = true
	assert.Equal(t, []string{`2{"cents":900,"euros":9}`}, s.Scan(r, query))
}

func TestALogsIndexHasIgnoreAboveWithoutSayingSo(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"line": {"type": "keyword", "ignore_above": 8191}`, `{"line": "`+strings.Repeat("x", 8191)+` refund"}`, `{"line": "x"}`)
	address := withMappings(t, i.server, map[string]string{i.name: `{"settings": {"index.mode": "logsdb"}, "mappings": {"properties": {"line": {"type": "keyword"}}}}`})
	s, r := newSite(t, i.server), open(t, address, i.name, "_id")
	assert.Equal(t, []string{"1"}, s.Scan(r, s.Where(r, "line", "endsWith", "refund")))
}

func TestAFieldThatAnIndexMayHaveWithoutIndexingItIsRefusedInRules(t *testing.T) {
	t.Parallel()
	i := numbered(t, 0)
	for described, why := range map[string]string{
		`{"mappings": {"properties": {"a": {"enabled": false, "properties": {"b": {"type": "keyword"}}}}}}`:                                         "enabled: false",
		`{"mappings": {"properties": {"a.b": {"type": "keyword", "ignore_above": 0}}}}`:                                                             "not indexed",
		`{"mappings": {"properties": {"a.b": {"type": "keyword", "index": false, "doc_values": false}}}}`:                                           "not indexed",
		`{"mappings": {"properties": {"a": {"type": "flattened", "null_value": "none"}}}}`:                                                          "null_value",
		`{"mappings": {"dynamic": "false_allow_templates"}}`:                                                                                        "not in the mapping",
		`{"mappings": {"prefix_properties": {"a": {"dynamic": "false"}}}}`:                                                                          "not in the mapping",
		`{"settings": {"index.mode": "logsdb", "index.mapping.total_fields.limit": "1"}}`:                                                           "total_fields.limit",
		`{"settings": {"index.mode": "logsdb", "index.mapping.source.mode": "DISABLED"}, "mappings": {"properties": {"a.b": {"type": "keyword"}}}}`: "_source does not keep",
	} {
		r := open(t, withMappings(t, i.server, map[string]string{i.name: described}), i.name, "_id", rule.Field{Name: "a.b"})
		_, err := rule.Resolve(rule.Node{Field: "a.b", Operator: "null"}, r.Fields(), rule.Clock{})
		require.ErrorContains(t, err, why, described)
	}
}

func TestARecordKeepsEveryDigit(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"price": {"type": "keyword"}`, `{"price": 1234567890123456.123456789}`)
	r := open(t, i.server, i.name, "_id", rule.Field{Name: "price", Type: rule.Number})
	assert.Equal(t, []string{`1{"price":1234567890123456.123456789}`}, newSite(t, i.server).Scan(r, dataset.Query{Records: true}))
}

func TestARecordHasTheFieldOfItsOwnIndex(t *testing.T) {
	t.Parallel()
	old := newIndex(t, "", `"n": {"type": "long"}, "count": {"type": "alias", "path": "n"}`, `{"n": 1}`)
	young := newIndex(t, "", "", `{"n": 2, "count": 20}`)
	r := open(t, old.server, old.name+","+young.name, "n")
	assert.Equal(t, []string{`1{"count":1,"n":1}`, `2{"count":20,"n":2}`}, newSite(t, old.server).Scan(r, dataset.Query{Records: true}))
}
