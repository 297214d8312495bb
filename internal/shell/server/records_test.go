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
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func workbook(t testing.TB, of *record.Type, rows ...sample.Row) string {
	content, err := sample.Workbook(of, rows...)
	require.NoError(t, err)
	return string(content)
}

func upload(c webtest.Caller, of *record.Type, rows ...sample.Row) webtest.Answer {
	c.T.Helper()
	report := c.Finish(c.Want(http.StatusAccepted, "POST /api/files?name="+of.Name+".xlsx", workbook(c.T, of, rows...)))
	require.Equal(c.T, "succeeded", report.Text("status"), report.Body)
	return report
}

func uploadJobs(c webtest.Caller) webtest.Answer {
	return upload(c, record.Job,
		sample.Row{"job_id": "a/1?", "name": "Go 工程师", "location_name": "上海"},
		sample.Row{"job_id": "b_2", "name": "go developer", "location_name": "北京"},
		sample.Row{"job_id": "c", "name": "厨师 100%", "location_name": "上海"})
}

func TestUploadedRowsAreFound(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	first := uploadJobs(c)
	assert.ElementsMatch(t, []string{"a/1?", "b_2", "c"}, c.List("/api/jobs", "id"))
	for search, want := range map[string][]string{"GO": {"a/1?", "b_2"}, "go 上海": {"a/1?"}, "%": {"c"}, "rust": nil} {
		assert.ElementsMatch(t, want, c.List("/api/jobs?search="+url.QueryEscape(search), "id"), search)
	}
	assert.Equal(t, "Go 工程师", c.Get("/api/jobs/"+url.PathEscape("a/1?")).Text("name"))

	uris := c.List("/api/files?type=job&state=merged&prefix=data://operator@", "uri")
	require.Len(t, uris, 1)
	again := c.Finish(c.Want(http.StatusAccepted, "POST /api/files/merge", `{"file": "`+uris[0]+`"}`))
	assert.Equal(t, "succeeded", again.Text("status"))
	assert.Equal(t, []string{"run.start " + first.Text("id"), "run.start " + again.Text("id")}, s.Did("operator"))
	for _, most := range []string{"-1", "99999999999"} {
		assert.Contains(t, []int{400, 422}, c.Call("POST /api/files/merge", `{"file": "`+uris[0]+`", "max_rejected": `+most+`}`).Status)
	}

	upload(c, record.Company, sample.Row{"name": "青禾科技", "industry": "软件"}, sample.Row{"name": "白石餐饮"})
	ids := c.List("/api/companies?search="+url.QueryEscape("软件"), "id")
	require.Len(t, ids, 1)
	assert.Equal(t, "青禾科技", c.Get("/api/companies/"+ids[0]).Text("name"))
}

func TestAFileInAFormIsTheSameFile(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "up").As("operator")
	content := workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"})
	part := "--edge\r\nContent-Disposition: form-data; name=file; filename=jobs.xlsx\r\n\r\n" + content + "\r\n"
	const end = "--edge--\r\n"
	form := c.WithHeader("Content-Type", "multipart/form-data; boundary=edge")

	assert.Equal(t, "import/jobs.xlsx", c.Finish(form.Want(http.StatusAccepted, "POST /api/files", part, end)).Text("resource"))
	assert.Equal(t, "import/upload", c.Finish(c.Want(http.StatusAccepted, "POST /api/files", content)).Text("resource"))
	assert.Len(t, c.List("/api/files", "uri"), 1)
	for _, wrong := range []string{part + part + end, part, end} {
		form.Want(http.StatusBadRequest, "POST /api/files", wrong)
	}
}

func TestTagsAndDeliveriesFollowAudiences(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	root, op, c := s.As("admin"), s.As("operator"), s.As("viewer")
	uploadJobs(op)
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

func TestAHeldRunIsRejectedOrApproved(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	c.PostResources(audienceWith("all", `{action: tag, with: {tag: hot}}`))
	rejected := c.RunResource("audience/all") // its dataset is empty
	require.Equal(t, "held", rejected.Text("status"))
	c.Want(http.StatusOK, "POST /api/runs/"+rejected.Text("id")+"/reject")
	c.Want(http.StatusConflict, "POST /api/runs/"+rejected.Text("id")+"/approve")

	approved := c.RunResource("audience/all").Text("id")
	assert.Equal(t, "succeeded", c.Finish(c.Want(http.StatusAccepted, "POST /api/runs/"+approved+"/approve")).Text("status"))
	assert.Subset(t, s.Did("operator"), []string{"run.reject " + rejected.Text("id"), "run.approve " + approved})
}

func TestTheAPIShowsWhatTheCommandLineDoes(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("admin")
	uploadJobs(c)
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
