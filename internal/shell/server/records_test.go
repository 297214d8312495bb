package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

func workbook(t testing.TB, of *record.Type, rows ...sample.Row) string {
	content, err := sample.Workbook(of, rows...)
	require.NoError(t, err)
	return string(content)
}

func (c caller) upload(of *record.Type, rows ...sample.Row) answer {
	c.t.Helper()
	report := c.finish(c.want(http.StatusAccepted, "POST /api/files?name="+of.Name+".xlsx", workbook(c.t, of, rows...)))
	require.Equal(c.t, "succeeded", report.text("status"), report.body)
	return report
}

func (c caller) uploadJobs() answer {
	return c.upload(record.Job,
		sample.Row{"job_id": "a/1?", "name": "Go 工程师", "location_name": "上海"},
		sample.Row{"job_id": "b_2", "name": "go developer", "location_name": "北京"},
		sample.Row{"job_id": "c", "name": "厨师 100%", "location_name": "上海"})
}

func (c caller) run(ref string) answer {
	c.t.Helper()
	return c.finish(c.want(http.StatusAccepted, "POST /api/runs", `{"resource": "`+ref+`"}`))
}

func TestUploadedRowsAreFound(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c := s.as("operator")
	first := c.uploadJobs()
	assert.ElementsMatch(t, []string{"a/1?", "b_2", "c"}, c.list("/api/jobs", "id"))
	for search, want := range map[string][]string{"GO": {"a/1?", "b_2"}, "go 上海": {"a/1?"}, "%": {"c"}, "rust": nil} {
		assert.ElementsMatch(t, want, c.list("/api/jobs?search="+url.QueryEscape(search), "id"), search)
	}
	assert.Equal(t, "Go 工程师", c.get("/api/jobs/"+url.PathEscape("a/1?")).text("name"))

	uris := c.list("/api/files?type=job&state=merged&prefix=data://operator@", "uri")
	require.Len(t, uris, 1)
	again := c.finish(c.want(http.StatusAccepted, "POST /api/files/merge", `{"file": "`+uris[0]+`"}`))
	assert.Equal(t, "succeeded", again.text("status"))
	assert.Equal(t, []string{"run.start " + first.text("id"), "run.start " + again.text("id")}, s.did("operator"))
	for _, most := range []string{"-1", "99999999999"} {
		assert.Contains(t, []int{400, 422}, c.call("POST /api/files/merge", `{"file": "`+uris[0]+`", "max_rejected": `+most+`}`).status)
	}

	c.upload(record.Company, sample.Row{"name": "青禾科技", "industry": "软件"}, sample.Row{"name": "白石餐饮"})
	ids := c.list("/api/companies?search="+url.QueryEscape("软件"), "id")
	require.Len(t, ids, 1)
	assert.Equal(t, "青禾科技", c.get("/api/companies/"+ids[0]).text("name"))
}

func TestAFileInAFormIsTheSameFile(t *testing.T) {
	t.Parallel()
	c := newSite(t, "up").as("operator")
	content := workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"})
	part := "--edge\r\nContent-Disposition: form-data; name=file; filename=jobs.xlsx\r\n\r\n" + content + "\r\n"
	const end = "--edge--\r\n"
	form := c.with("Content-Type", "multipart/form-data; boundary=edge")

	assert.Equal(t, "import/jobs.xlsx", c.finish(form.want(http.StatusAccepted, "POST /api/files", part, end)).text("resource"))
	assert.Equal(t, "import/upload", c.finish(c.want(http.StatusAccepted, "POST /api/files", content)).text("resource"))
	assert.Len(t, c.list("/api/files", "uri"), 1)
	for _, wrong := range []string{part + part + end, part, end} {
		form.want(http.StatusBadRequest, "POST /api/files", wrong)
	}
}

func TestTagsAndDeliveriesFollowAudiences(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	root, op, c := s.as("admin"), s.as("operator"), s.as("viewer")
	op.uploadJobs()
	testbed.Exec(t, s.DB, `create table leads as select * from (values ('c'), ('x/y'), ('z')) leads (id)`)
	root.apply(`{kind: Dataset, name: Leads, spec: {table: leads, key: id}}`)
	const onLeads = `spec: {dataset: leads, rule: {field: id, operator: notNull}, onEnter: [{action: tag, with: {tag: hot}}]}}`
	op.apply(`{kind: Tag, name: Hot, spec: {placements: [list, card]}}`, `{kind: Tag, name: Übrig, spec: {placements: [side]}}`, `{kind: Tag, name: unused, spec: {placements: [card]}}`,
		audienceWith("all", `{action: tag, with: {tag: hot}}, {action: tag, with: {tag: plain}}`),
		`{kind: Audience, name: one, `+onLeads, `{kind: Audience, name: two, `+onLeads)
	assert.Equal(t, "3", c.get("/api/audiences/all/preview").text("count"))
	assert.Equal(t, "2", op.want(http.StatusOK, "POST /api/datasets/jobs/preview",
		`{"combinator": "and", "rules": [{"field": "location_name", "operator": "in", "value": ["上海"]}]}`).text("count"))
	assert.Contains(t, c.get("/api/datasets/leads/fields").column("name"), "id")
	run := op.run("audience/all").text("id")
	op.run("audience/one")
	op.run("audience/two")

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
		assert.Equal(t, want, c.list(path, "name"), path)
	}
	assert.Equal(t, []string{"a/1?", "b_2", "c", "c", "x/y", "z"}, c.list("/api/tags/hot/members", "key"))
	assert.Equal(t, []string{"c", "x/y", "z"}, c.list("/api/tags/hot/members?dataset=Leads", "key"))
	assert.Equal(t, []string{"a/1?", "b_2", "c"}, c.list("/api/tags/hot/members?dataset=jobs", "key"))
	assert.Len(t, c.list("/api/jobs?tag=plain", "id"), 3)
	assert.Empty(t, c.list("/api/jobs?tag=unused", "id"))
	assert.ElementsMatch(t, []string{"hot", "plain"}, decode[[]string](t, c.get("/api/jobs/c").text("tags")))

	assert.Len(t, c.list("/api/deliveries?status=delivered", "id"), 12)
	assert.Equal(t, []string{"two", "one", "all", "all"}, c.list("/api/deliveries?key=c", "audience"))
	for _, audience := range []string{"all", "audience/all"} {
		assert.Equal(t, []string{run, run}, c.list("/api/deliveries?key=c&audience="+audience, "run_id"))
		assert.Contains(t, c.get("/deliveries?audience="+audience).body, run)
	}
}

func TestAHeldRunIsRejectedOrApproved(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c := s.as("operator")
	c.apply(audienceWith("all", `{action: tag, with: {tag: hot}}`))
	rejected := c.run("audience/all") // its dataset is empty
	require.Equal(t, "held", rejected.text("status"))
	c.want(http.StatusOK, "POST /api/runs/"+rejected.text("id")+"/reject")
	c.want(http.StatusConflict, "POST /api/runs/"+rejected.text("id")+"/approve")

	approved := c.run("audience/all").text("id")
	assert.Equal(t, "succeeded", c.finish(c.want(http.StatusAccepted, "POST /api/runs/"+approved+"/approve")).text("status"))
	assert.Subset(t, s.did("operator"), []string{"run.reject " + rejected.text("id"), "run.approve " + approved})
}

func TestTheAPIShowsWhatTheCommandLineDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c := s.as("admin")
	c.uploadJobs()
	c.apply(audienceWith("all", `{action: tag, with: {tag: hot}}`))
	run := c.run("audience/all").text("id")
	task := c.list("/api/tasks", "id")[0]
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
		a := c.get("/api/" + path)
		shown := a.body
		if items := a.text("items"); items != "" {
			require.NotEqual(t, "[]", items, path)
			shown = items
		}
		assert.JSONEq(t, s.Run(0, append(strings.Fields(command), "--json")...).Stdout, shown, path)
	}
}
