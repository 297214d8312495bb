package opensearch_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

type movement struct{ Selected, Entered, Left int }

const connectionYAML = "kind: Connection\nname: search\nspec: {driver: opensearch, url: '${secret:SEARCH_URL}'}"

func datasetYAML(table, fields string) string {
	return "kind: Dataset\nname: leads\nspec: {connection: search, key: id, table: '" + table + "', fields: [" + fields + "]}"
}

func audienceYAML(rule string) string {
	return "kind: Audience\nname: all\nspec: {dataset: leads, rule: " + rule +
		", onEnter: [{action: tag, with: {tag: in}}], onLeave: [{action: untag, with: {tag: in}}], hold: {maxLeft: none}, policy: {retry: {max: 0}}}"
}

const positive = `{field: id, operator: ">", value: 0}`

func TestAReadThatFailsChangesNoMember(t *testing.T) {
	bothWays(t, func(t *testing.T, through func(string) string) {
		i := numbered(t, 1000)
		alias := i.name + "-all"
		i.ask(http.MethodPut, "/_alias/"+alias, "")
		relay := testbed.NewRelay(t, through(i.server))
		site := testbed.NewSite(t).With("SLUICE_SECRET_SEARCH_URL=" + relay.URL)
		site.Apply(0, connectionYAML, datasetYAML(alias, ""), audienceYAML(positive))
		before := relay.Sent()
		require.Equal(t, movement{1000, 1000, 0}, testbed.JSON[movement](t, site.Run(0, "run", "audience/all", "--json")))
		whole := relay.Sent() - before
		i.put(1, `{"id": 1001}`)
		fails := func(why string) {
			t.Helper()
			assert.Contains(t, site.Run(1, "run", "audience/all", "--json").Stdout, why)
			assert.Equal(t, 1000, testbed.Value[int](t, site.DB, `select count(*) from sluice.member join member_tag using (key) where key::int <= 1000`))
		}

		relay.CutAfter(whole / 2)
		fails("read " + alias)
		relay.Mend()

		// The one node may hold only one of this index's two shards.
		half := index{t, i.server, i.name + "-half"}
		half.ask(http.MethodPut, "?wait_for_active_shards=0", `{"aliases": {"`+alias+`": {}},
			"settings": {"number_of_shards": 2, "number_of_replicas": 0, "routing.allocation.total_shards_per_node": 1}}`)
		fails("shards")
		half.ask(http.MethodDelete, "", "")

		i.ask(http.MethodPut, "/_alias/"+alias, `{"filter": {"script": {"script": "1 / (doc['id'].value - 500) < 2"}}}`)
		fails("by zero")
		i.ask(http.MethodPut, "/_alias/"+alias, "")

		assert.Equal(t, movement{1000, 1, 1}, testbed.JSON[movement](t, site.Run(0, "run", "audience/all", "--json")))
	})
}

// The proxy does not pass a hang-up on, so the driver must ask.
func TestCancellingTheRunStopsTheSearch(t *testing.T) {
	bothWays(t, func(t *testing.T, through func(string) string) {
		i := newIndex(t, "", `"id": {"type": "long"}, "n": {"type": "keyword"}`)
		for first := 1; first < 3200; first += 400 { // a segment each, before which the server looks for a cancel
			i.put(first, series(first, 400, `{"id": %d, "n": "0.%[1]d"}`)...)
		}
		proxy := proxyTo(t, through(i.server), unchanged)
		address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { proxy.ServeHTTP(w, r.WithContext(t.Context())) }))
		site := testbed.NewSite(t).With("SLUICE_SECRET_SEARCH_URL=" + address)
		slow := series(1, 900, `{field: "n", operator: ">", value: "%d`+strings.Repeat("7", 90)+`"}`) // each runs a script on every document
		site.Apply(0, connectionYAML, datasetYAML(i.name, `{name: "n", type: number}`), audienceYAML("{combinator: or, rules: ["+strings.Join(slow, ", ")+"]}"))

		running := site.Start("run", "audience/all")
		testbed.Until(t, "the search runs", func() bool { return i.stats().Running > 0 })
		site.Run(0, "runs", "cancel", testbed.Value[string](t, site.DB, `select id from sluice.run`))
		assert.Equal(t, 1, running.Wait().Status)
		testbed.Until(t, "the search has ended", func() bool { return i.stats().Running+i.stats().Open == 0 })
		assert.Zero(t, i.stats().Done, "no shard ran it to its end")
	})
}

func TestAnInexactRuleIsRefusedAtApplyOrElseAtTheRun(t *testing.T) {
	t.Parallel()
	i := newIndex(t, "", `"id": {"type": "long"}, "bio": {"type": "text"}`)
	const why = "bio cannot be matched exactly"
	unreached := testbed.NewSite(t)
	site := unreached.With("SLUICE_SECRET_SEARCH_URL=" + i.server)
	audience, declared := audienceYAML(`{field: bio, operator: contains, value: a}`), datasetYAML(i.name, "{name: bio, type: string}")
	assert.Contains(t, site.Apply(1, connectionYAML, datasetYAML(i.name, ""), audience).Stderr, why)
	assert.Contains(t, site.Apply(1, connectionYAML, declared, audience).Stderr, why)
	unreached.Apply(0, connectionYAML, declared, audience)
	assert.Contains(t, site.Run(1, "run", "audience/all", "--json").Stdout, why)
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	const example = "../../../../examples/opensearch/"
	shops := index{t, testbed.OpenSearchURL(t), "shops"}
	for _, request := range [][3]string{{http.MethodPut, "", "mapping.json"}, {http.MethodPost, "/_bulk?refresh=true", "shops.ndjson"}} {
		body, err := os.ReadFile(example + request[2])
		require.NoError(t, err)
		shops.ask(request[0], request[1], string(body))
	}
	t.Cleanup(func() { shops.ask(http.MethodDelete, "", "") })
	site := testbed.NewSite(t).With("SLUICE_SECRET_SEARCH_URL=" + shops.server)
	site.Run(0, "apply", "-f", example+"shops.yaml")
	assert.Contains(t, site.Start("doctor").Wait().Stdout, "OpenSearch 3.5.0")
	assert.Contains(t, site.Run(0, "preview", "audience/busy-shops").Stdout, `{"wildcard":{"name.keyword":"*装修*"}}`)
	site.Run(0, "run", "audience/busy-shops")
	assert.Equal(t, []string{"s1", "s4"}, testbed.Value[[]string](t, site.DB, `select key from member_tag where tag = 'busy' order by 1`))
}
