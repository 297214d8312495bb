package review_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/testbed"
)

var graphRecords = []string{
	extractiontest.Entity("company", "星河 O'Neil", ""),
	extractiontest.Entity("job", "Cook", ""),
	extractiontest.Entity("job", "Chef", `, "properties": {"pay": 10}`),
	extractiontest.Relation("company", "星河 o'neil", "posts", "job", "Chef", ""),
}

func importRecords(t *testing.T, site *testbed.Site, content string, flags ...string) string {
	t.Helper()
	return testbed.JSON[extraction.Extraction](t, site.Run(0, append([]string{"kg", "import", "--json", site.File("records.json", content)}, flags...)...)).ID
}

func TestAFileBecomesAGraphByCommandsAlone(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	graph := func() []string {
		return testbed.Value[[]string](t, site.DB, `
			select name || properties::text from graph_node union all select code from graph_edge order by 1`)
	}
	task := importRecords(t, site, strings.Join(graphRecords, "\n"))
	ids := map[string]string{}
	for _, c := range testbed.JSON[[]struct{ ID, Name string }](t, site.Run(0, "kg", "candidates", task, "--json")) {
		ids[c.Name] = c.ID
	}
	require.Len(t, ids, 4)

	site.Run(0, "kg", "approve", "--task", task, "--kind", "relation")
	assert.Contains(t, site.Run(3, "kg", "publish", task, "--dry-run").Stdout, "Chef")
	assert.Contains(t, site.Run(1, "kg", "publish", task).Stderr, "Chef")

	site.Run(0, "kg", "merge", ids["Chef"], "--into", ids["Cook"])
	assert.Contains(t, site.Run(1, "kg", "reject", ids["Chef"], "--revision", "1").Stderr, "has merged")
	site.Run(0, "kg", "approve", "--task", task)
	assert.Contains(t, site.Run(1, "kg", "publish", task, "--digest", "other").Stderr, "differs from that of the dry run")
	preview := testbed.JSON[review.Impact](t, site.Run(0, "kg", "publish", task, "--dry-run", "--json"))
	impact := testbed.JSON[review.Impact](t, site.Run(0, "kg", "publish", task, "--digest", preview.Digest, "--json"))
	assert.Equal(t, []review.Changes{{Added: 2}, {Added: 1}}, []review.Changes{impact.Nodes, impact.Edges})
	published := []string{`Cook{"pay": 10}`, "posts", "星河 O'Neil{}"}
	assert.ElementsMatch(t, published, graph())

	testbed.Exec(t, site.DB, `delete from graph_edge; update graph_node set name = 'changed';
		insert into graph_node (tenant, stamp, uid, code, name, properties) values ('default', 1, gen_random_uuid(), 'job', 'stray', '{}')`)
	site.Run(0, "kg", "rebuild")
	assert.ElementsMatch(t, published, graph())

	assert.Contains(t, site.Run(1, "kg", "revoke", task, "--tenant", "north").Stderr, task)
	site.Run(0, "kg", "revoke", task)
	assert.Empty(t, graph())
}

func TestAnImportReadsRecordsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	lines, list := strings.Join(graphRecords, "\n"), "["+strings.Join(graphRecords, ",\n")+"]"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"a list": list, "a callback": `{"external_task_id": "x", "records": ` + list + `}`, "UTF-16": utf16,
		"from Windows": "\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n\r\n") + "\r\n",
	} {
		assert.Equal(t, []string{"星河 O'Neil", "Cook", "Chef", "星河 o'neil"}, testbed.Value[[]string](t, site.DB, `
			select name from (select task_id, number, name from sluice.kg_entity_mention union all select task_id, number, from_name from sluice.kg_relation_mention) mention
			where task_id = ? order by number`, importRecords(t, site, content)), name)
	}
}

func TestARefusedImportOfRecordsNamesTheCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	good := graphRecords[0] + "\n"
	for content, cause := range map[string]string{
		"":                                       "holds no record",
		good + `{"kind": "entity", "code": "a"}`: "records[1]: name is missing",
		good + `{"kind": "entity", "co`:          "ends too soon",
		good + "\xb9\xa4":                        "UTF-8",
		"[" + good + "] []":                      "something follows",
	} {
		assert.Contains(t, site.Run(1, "kg", "import", site.File("records.json", content)).Stderr, cause)
	}
	assert.Zero(t, testbed.Value[int](t, site.DB, `select count(*) from sluice.kg_task`))
}
