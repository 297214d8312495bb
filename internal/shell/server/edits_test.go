package server_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestARecordIsAddedEditedExplainedExportedAndRetracted(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c, job := s.As("admin"), "/api/jobs/"+url.PathEscape("a/1?")
	uploadJobs(c)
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
	assert.Contains(t, c.Want(http.StatusNotFound, "GET /api/export?subject=audience/none").Header.Get("Content-Type"), "problem+json")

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
