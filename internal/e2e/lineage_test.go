package e2e_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/lineage"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func nodeIDs(nodes []lineage.Node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.ID)
	}
	return all
}

func lineageOf(t *testing.T, s *testbed.Site, name string) lineage.Lineage {
	return testbed.JSON[lineage.Lineage](t, s.Run(0, "lineage", name, "--json"))
}

func example(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join("../../examples", path))
	require.NoError(t, err)
	return strings.Replace(string(text), "../../.demo/sample", t.TempDir(), 1)
}

func TestTheExamplesRunFromRepositoryToDestination(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t)
	assert.Contains(t, s.Run(1, "lineage", "nope").Stderr, "no resource is, reads or writes nope")
	s.Apply(0, example(t, "resources/plan.yaml"), example(t, "resources/audience.yaml"), example(t, "resources/nightly.yaml"),
		example(t, "resources/webhook.yaml"), example(t, "pipeline/pipeline.yaml"), example(t, "endpoints/endpoints.yaml"))

	ask := servedLineage(t, s)
	repository := ask("example.com/demo/data")
	assert.Subset(t, nodeIDs(repository.Downstream), []string{
		"plan/demo", "job", "dataset/jobs", "audience/well-paid-go", "tag/well-paid", "destination/recruiters", "script/job-count", "job_count",
		"endpoint/jobs-by-platform", "endpoint/top-employers", "app/partner",
	})
	assert.Empty(t, repository.Unparsed)
	assert.Equal(t, []string{"company", "job", "plan/demo", "flow/nightly", "repository/example.com/demo/data", "channel/inbox"},
		nodeIDs(ask("endpoint/top-employers").Upstream))
	assert.Equal(t, []string{"pipeline/replica", "replica.daily", "replica.orders"}, nodeIDs(ask("CRM:public.orders_1").Downstream))

	assert.Equal(t, "plan/demo\n\nupstream\n  ← flow/nightly\n    ← channel/inbox\n  ← repository/example.com/demo/data\n",
		strings.Split(s.Run(0, "lineage", "plan/demo").Stdout, "\ndownstream")[0])
}

func TestMovesAreKeptApartAndDeleteSaysWhatIsDownstream(t *testing.T) {
	t.Parallel()
	s := testbed.NewSite(t)
	s.Apply(0, `{kind: Script, name: Load, spec: {sql: "insert into b select * from a; insert into y select * from x; insert into a table b"}}`,
		`{kind: Script, name: broken, spec: {sql: "select 1;\nselec 2"}}`,
		`{kind: Dataset, name: bs, spec: {table: b, key: id}}`,
		`{kind: Destination, name: log, spec: {action: sql, with: {sql: "insert into log values (:key)"}}}`,
		`{kind: Audience, name: first, spec: {dataset: bs, rule: {field: id, operator: notNull}, onEnter: [{action: tag, with: {tag: hot}}]}}`,
		`{kind: Audience, name: second, spec: {dataset: jobs, rule: {field: tags, operator: contains, value: hot}, onEnter: [{destination: log}]}}`)

	a := lineageOf(t, s, "a")
	assert.Equal(t, []string{"script/Load", "b", "dataset/bs", "audience/first", "member_tag", "tag/hot", "audience/second", "destination/log", "log"}, nodeIDs(a.Downstream))
	assert.Equal(t, []string{"script/Load", "b"}, nodeIDs(a.Upstream))
	require.Len(t, a.Unparsed, 1)
	assert.Equal(t, lineage.Unparsed{Resource: "script/broken", Line: 2, SQL: "selec 2", Reason: `syntax error at or near "selec"`}, a.Unparsed[0])

	assert.Contains(t, s.Run(1, "delete", "dataset/bs").Stderr, "used by audience/first: change or delete those first; further downstream are audience/second, destination/log")
	deleted := s.Run(0, "delete", "scripts/load", "audience/second")
	assert.Contains(t, deleted.Stdout+deleted.Stderr, "get nothing more from it: dataset/bs, audience/first, destination/log")
}

// servedLineage asks one server, since each process takes seconds to ready PostgreSQL's parser.
func servedLineage(t *testing.T, s *testbed.Site) func(name string) lineage.Lineage {
	c := webtest.Serve(t, s, "server").As("viewer")
	return func(name string) lineage.Lineage {
		return webtest.Decode[lineage.Lineage](t, c.Call("GET /api/lineage?name="+url.QueryEscape(name)).Is(http.StatusOK, "").Body)
	}
}
