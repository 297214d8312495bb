package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/testbed"
)

func TestEverySpellingOfATableIsOneNode(t *testing.T) {
	t.Parallel()
	// Nothing listens on port 1, and lineage connects to none of these.
	s := testbed.NewSite(t).With("SLUICE_SECRET_SHOP=mysql://app:pw@127.0.0.1:1/shop")
	s = s.With("SLUICE_SECRET_SELF=" + s.DatabaseURL)
	var documents []string
	add := func(kind, name, spec string) {
		documents = append(documents, fmt.Sprintf(`{kind: %s, name: %s, spec: {%s}}`, kind, name, spec))
	}
	for name, spec := range map[string]string{
		"my":     `mysql, url: "${secret:SHOP}"`,
		"my-bi":  `mysql, url: "mysql://bi:${secret:UNSET}@127.0.0.1:1/reports"`,
		"my-far": `mysql, url: "mysql://bi@127.0.0.2:1/shop"`,
		"unset":  `mysql, url: "${secret:UNSET}"`,
		"pg":     `postgres, url: "postgres://ada@127.0.0.1:1/crm"`,
		"pg-app": `postgres, url: "postgres://app@127.0.0.1:1/crm?search_path=app,shared"`,
		"pg-opt": `postgres, url: "postgres://app@127.0.0.1:1/crm?options=-csearch_path%3Dapp"`,
		"pg-far": `postgres, url: "postgres://ada@127.0.0.1:1/other"`,
		"self":   `postgres, url: "${secret:SELF}"`,
		"lake":   `spark, url: "sc://127.0.0.1:1"`,
		"search": `opensearch, url: "http://127.0.0.1:1"`,
	} {
		add("Connection", name, "driver: "+spec)
	}
	script := func(name, on, sql string) { add("Script", name, fmt.Sprintf(`connection: %q, sql: %q`, on, sql)) }
	dataset := func(name, on, table string) {
		add("Dataset", name, fmt.Sprintf(`connection: %q, table: %q, key: id, fields: [{name: id, type: string}]`, on, table))
	}

	script("my-fill", "my", "insert into orders select * from carts; update orders set n = (select max(n) from shop.orders)")
	script("my-quoted", "my", "select * from `Shop`.`orders`")
	script("my-bi", "my-bi", "insert into orders select * from shop.orders")
	script("my-temporary", "my", "create temporary table w as select * from orders; insert into totals select * from shop.w")
	script("my-use", "my-bi", "use shop; select * from orders")
	dataset("my-long", "my", "shop.orders")
	dataset("my-other", "my", "archive.orders")
	dataset("my-far", "my-far", "shop.orders")
	add("Parameter", "my_count", `connection: my, query: select count(*) from shop.orders`)
	add("Endpoint", "my-list", `connection: my, path: /orders, sql: select * from shop.orders`)
	add("Destination", "my-log", `action: sql, with: {connection: my, sql: "insert into shop.orders values (:key)"}`)
	add("Pipeline", "my-copy", `source: my, mode: full, schema: copied, tables: [{from: shop.orders}]`)
	script("unset", "unset", "insert into a select * from orders; insert into b select * from shop.orders")

	script("pg-fill", "pg", "insert into app.leads select * from crm.public.visits; insert into shared.tags select 1; insert into ada.notes select 1")
	script("pg-drop", "pg", "drop table crm.app.leads")
	script("pg-set", "pg", "set search_path to app; select * from leads")
	script("pg-reset", "pg", "set search_path to app; reset search_path; select * from leads")
	script("pg-temporary", "pg", "create temporary table visits as select * from public.visits; insert into days select * from pg_temp.visits")
	dataset("pg-app", "pg-app", "leads")
	dataset("pg-opt", "pg-opt", "leads")
	dataset("pg-second", "pg-app", "tags")
	dataset("pg-user", "pg", "notes")
	dataset("pg-far", "pg-far", "app.leads")

	script("own-copy", "", "create table workspace.job as select * from job")
	script("own-self", "self", "select * from public.job")
	dataset("lake-short", "lake", "events")
	dataset("lake-long", "lake", "spark_catalog.`default`.events")
	dataset("search-one", "search", "logs.a")
	dataset("search-two", "search", "logs.a,logs.b")
	s.Apply(0, documents...)

	ask := servedLineage(t, s)
	neighbours := func(nodes []lineage.Node) (near []string) {
		for _, n := range nodes {
			if n.Distance == 1 {
				near = append(near, n.ID)
			}
		}
		return near
	}
	for spellings, want := range map[string]struct{ writers, readers string }{
		"my:orders my:shop.orders my-bi:shop.orders": {
			"destination/my-log script/my-fill",
			"dataset/my-long endpoint/my-list parameter/my_count pipeline/my-copy script/my-bi script/my-quoted script/my-temporary script/my-use",
		},
		"my-bi:orders my:reports.orders":   {"script/my-bi", ""},
		"my:archive.orders":                {"", "dataset/my-other"},
		"my-far:orders":                    {"", "dataset/my-far"},
		"pg-app:leads pg:app.leads":        {"script/pg-drop script/pg-fill", "dataset/pg-app dataset/pg-opt script/pg-set"},
		"pg:leads pg-app:public.leads":     {"", "script/pg-reset"},
		"pg:visits pg:public.visits":       {"", "script/pg-fill script/pg-temporary"},
		"pg-app:tags pg:shared.tags":       {"script/pg-fill", "dataset/pg-second"},
		"pg:notes pg:ada.notes":            {"script/pg-fill", "dataset/pg-user"},
		"job public.job self:job":          {"", "script/own-copy script/own-self"},
		"workspace.job":                    {"script/own-copy", ""},
		"lake:events lake:default.events":  {"", "dataset/lake-long dataset/lake-short"},
		"search:logs.a":                    {"", "dataset/search-one dataset/search-two"},
		"copied.orders self:copied.orders": {"pipeline/my-copy", ""},
	} {
		id, _, _ := strings.Cut(spellings, " ")
		for spelling := range strings.FieldsSeq(spellings) {
			l := ask(spelling)
			assert.Equal(t, id, l.Node.ID, spelling)
			assert.ElementsMatch(t, strings.Fields(want.writers), neighbours(l.Upstream), spelling)
			assert.ElementsMatch(t, strings.Fields(want.readers), neighbours(l.Downstream), spelling)
		}
	}
	whole := ask("")
	assert.NotContains(t, nodeIDs(whole.Nodes), "my:w")
	assert.NotContains(t, nodeIDs(whole.Nodes), "pg:pg_temp.visits")
	require.Len(t, whole.Unparsed, 1)
	assert.Equal(t, []string{"connection/unset", "orders and shop.orders"}, []string{whole.Unparsed[0].Resource, whole.Unparsed[0].SQL})
}
