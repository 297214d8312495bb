package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestTagsAndDeliveriesFollowAudiences(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	root, op, c := s.As("admin"), s.As("operator"), s.As("viewer")
	tablestest.UploadJobs(op)
	testbed.Exec(t, s.DB, `create table leads as select * from (values ('c'), ('x/y'), ('z')) leads (id)`)
	root.PostResources(`{kind: Dataset, name: Leads, spec: {table: leads, key: id}}`)
	const onLeads = `spec: {dataset: leads, rule: {field: id, operator: notNull}, onEnter: [{action: tag, with: {tag: hot}}]}}`
	op.PostResources(`{kind: Tag, name: Hot, spec: {placements: [list, card]}}`, `{kind: Tag, name: Übrig, spec: {placements: [side]}}`, `{kind: Tag, name: unused, spec: {placements: [card]}}`,
		audienceWith("all", `{action: tag, with: {tag: hot}}, {action: tag, with: {tag: plain}}`),
		`{kind: Audience, name: one, `+onLeads, `{kind: Audience, name: two, `+onLeads)
	assert.Equal(t, "3", c.Get("/api/audiences/all/preview").Text("count"))
	assert.Equal(t, "2", op.Want(http.StatusOK, "POST /api/datasets/jobs/preview",
		`{"combinator": "and", "rules": [{"field": "location_name", "operator": "in", "value": ["上海"]}]}`).Text("count"))
	assert.Contains(t, c.Get("/api/datasets/leads/fields").Column("name"), "id")
	run := op.RunResource("audience/all").Text("id")
	op.RunResource("audience/one")
	op.RunResource("audience/two")

	for path, want := range map[string][]string{
		"/api/tags":                                             {"hot", "plain", "unused", "Übrig"},
		"/api/tags?placement=side":                              {"Übrig"},
		"/api/tags?placement=list":                              {"hot"},
		"/api/datasets/jobs/members/c/tags":                     {"hot", "plain"},
		"/api/datasets/jobs/members/c/tags?placement=card":      {"hot"},
		"/api/datasets/jobs/members/c/tags?placement=elsewhere": {},
		"/api/datasets/Leads/members/c/tags":                    {"hot"},
		"/api/datasets/leads/members/x%2Fy/tags":                {"hot"},
	} {
		assert.Equal(t, want, c.List(path, "name"), path)
	}
	assert.Equal(t, []string{"a/1?", "b_2", "c", "c", "x/y", "z"}, c.List("/api/tags/hot/members", "key"))
	assert.Equal(t, []string{"c", "x/y", "z"}, c.List("/api/tags/hot/members?dataset=Leads", "key"))
	assert.Equal(t, []string{"a/1?", "b_2", "c"}, c.List("/api/tags/hot/members?dataset=jobs", "key"))
	assert.Len(t, c.List("/api/jobs?tag=plain", "id"), 3)
	assert.Empty(t, c.List("/api/jobs?tag=unused", "id"))
	assert.ElementsMatch(t, []string{"hot", "plain"}, webtest.Decode[[]string](t, c.Get("/api/jobs/c").Text("tags")))

	assert.Len(t, c.List("/api/deliveries?status=delivered", "id"), 12)
	assert.Equal(t, []string{"two", "one", "all", "all"}, c.List("/api/deliveries?key=c", "audience"))
	for _, audience := range []string{"all", "audience/all"} {
		assert.Equal(t, []string{run, run}, c.List("/api/deliveries?key=c&audience="+audience, "run_id"))
		assert.Contains(t, c.Get("/deliveries?audience="+audience).Body, run)
	}
}

func TestTheAPIShowsWhatTheCommandLineDoes(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("admin")
	tablestest.UploadJobs(c)
	c.PostResources(audienceWith("all", `{action: tag, with: {tag: hot}}`))
	run := c.RunResource("audience/all").Text("id")
	task := c.List("/api/tasks", "id")[0]
	for path, command := range map[string]string{
		"tasks":                          "task list",
		"tasks/" + task:                  "task show " + task,
		"runs":                           "runs list",
		"runs/" + run:                    "runs show " + run,
		"runs/" + run + "/logs":          "runs logs " + run,
		"resources":                      "get",
		"resources/audience/all":         "get audience/all",
		"resources/audience/all/history": "history audience/all",
		"audiences/all/preview":          "preview audience/all",
		"deliveries?audience=all":        "deliveries audience/all",
		"files":                          "file list",
		"audit":                          "audit",
		"tokens":                         "token list",
	} {
		a := c.Get("/api/" + path)
		shown := a.Body
		if items := a.Text("items"); items != "" {
			require.NotEqual(t, "[]", items, path)
			shown = items
		}
		assert.JSONEq(t, s.Run(0, append(strings.Fields(command), "--json")...).Stdout, shown, path)
	}
}

func TestEveryListIsThereWhileItIsEmpty(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "server").As("admin")
	for _, row := range routes {
		if strings.HasPrefix(row.pattern, "GET /api/") && row.status == http.StatusOK {
			c.Want(http.StatusOK, fill(row.pattern))
		}
	}
	c.PostResources(`{kind: Audience, name: a, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: tag, with: {tag: t}}]}}`)
	c.Get("/api/audiences/a/preview")
	c.Run(3, "run", "audience/a") // it is held, since its dataset is empty
	assert.Equal(t, "true", c.Get("/api/runs/"+c.Get("/api/runs").Column("id")[0]).Text("held"))
}
