package tables_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestUploadedRowsAreFound(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	first := tablestest.UploadJobs(c)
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

	tablestest.Upload(c, record.Company, sample.Row{"name": "青禾科技", "industry": "软件"}, sample.Row{"name": "白石餐饮"})
	ids := c.List("/api/companies?search="+url.QueryEscape("软件"), "id")
	require.Len(t, ids, 1)
	assert.Equal(t, "青禾科技", c.Get("/api/companies/"+ids[0]).Text("name"))
}

func TestAFileInAFormIsTheSameFile(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "up").As("operator")
	content := tablestest.Workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"})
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

func TestARecordIsAddedEditedExplainedExportedAndRetracted(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c, job := s.As("admin"), "/api/jobs/"+url.PathEscape("a/1?")
	tablestest.UploadJobs(c)
	edited := c.Want(http.StatusOK, "PATCH "+job, `{"name": "=1+1", "salary_min": 1234.565, "location_name": null, "is_full_company_name": false}`)
	assert.Equal(t, []string{"=1+1", "1234.57", "null"}, []string{edited.Text("name"), edited.Text("salary_min"), edited.Text("location_name")})
	assert.JSONEq(t, `["hot"]`, c.Want(http.StatusOK, "PUT "+job+"/tags", `{"tags": ["hot"]}`).Text("tags"))
	assert.Contains(t, c.Want(http.StatusUnprocessableEntity, "PATCH "+job, `{"name": ["x"]}`).Body, "name must be text")
	assert.Equal(t, "码头", c.Want(http.StatusCreated, "POST /api/companies", `{"name": "码头", "start_date": "2020年1月2日"}`).Text("name"))
	c.Want(http.StatusConflict, "POST /api/companies", `{"name": " 码头 "}`)
	assert.Len(t, webtest.Decode[[]webtest.Object](t, c.Get(job+"/explain").Text("sources")), 2)

	exported := c.Get("/api/export?subject=job")
	assert.Equal(t, "attachment; filename=job.csv", exported.Header.Get("Content-Disposition"))
	assert.Contains(t, exported.Body, "\r\na/1?,,,'=1+1,")

	const edits = "data://admin@system-ui/"
	assert.JSONEq(t, `["admin"]`, c.Get("/api/files/impact?prefix="+edits).Text("contributors"))
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files/retract", `{"prefix": "`+edits+`"}`))
	assert.Equal(t, "Go 工程师", c.Get(job).Text("name"))
	assert.Empty(t, c.List("/api/companies", "id"))
	assert.Subset(t, s.Did("admin"), []string{"job.edit a/1?", "job_tag.edit a/1?", "source.retract " + edits})
}

func TestTextInAnotherEncodingIsUploaded(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "up").As("operator")
	const gbk = "id;name;year\na;\xb3\xf8\xca\xa6;\nb;;x\nc;;y\n"
	assert.Contains(t, c.Want(http.StatusUnprocessableEntity, "POST /api/files", gbk).Body, "not in UTF-8")
	assert.Contains(t, c.Want(http.StatusBadRequest, "POST /api/files?encoding=gkb", gbk).Body, "is not an encoding")
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files?encoding=gbk", gbk))
	assert.Equal(t, "厨师", c.Get("/api/jobs/a").Text("name"))
	assert.Equal(t, []string{"x", "y"}, c.List("/api/rejected", "value"))
}

func TestAFilesOptionsAreGivenAndKept(t *testing.T) {
	t.Parallel()
	c := webtest.NewSite(t, "up").As("operator")
	const file = "id;salary_min;first_publish_datetime\na;15.000;03/04/2025 12:00\n"
	assert.Contains(t, c.Want(http.StatusBadRequest, "POST /api/files?decimal=x", file).Body, "the decimal mark is")
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files?dates=dmy&decimal=,", file))
	assert.Equal(t, "15000.00", c.Get("/api/jobs/a").Text("salary_min"))

	c.Finish(c.Want(http.StatusAccepted, "POST /api/files/merge", `{"file": "`+record.Hash(file)+`", "dates": "mdy"}`))
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files", file))
	assert.Contains(t, c.Get("/api/jobs/a").Text("first_publish_datetime"), "2025-03-04")
}
