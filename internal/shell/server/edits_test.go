package server_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARecordIsAddedEditedExplainedExportedAndRetracted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c, job := s.as("admin"), "/api/jobs/"+url.PathEscape("a/1?")
	c.uploadJobs()
	edited := c.want(http.StatusOK, "PATCH "+job, `{"name": "=1+1", "salary_min": 1234.565, "location_name": null, "is_full_company_name": false}`)
	assert.Equal(t, []string{"=1+1", "1234.57", "null"}, []string{edited.text("name"), edited.text("salary_min"), edited.text("location_name")})
	assert.JSONEq(t, `["hot"]`, c.want(http.StatusOK, "PUT "+job+"/tags", `{"tags": ["hot"]}`).text("tags"))
	assert.Contains(t, c.want(http.StatusUnprocessableEntity, "PATCH "+job, `{"name": ["x"]}`).body, "name must be text")
	assert.Equal(t, "码头", c.want(http.StatusCreated, "POST /api/companies", `{"name": "码头", "start_date": "2020年1月2日"}`).text("name"))
	c.want(http.StatusConflict, "POST /api/companies", `{"name": " 码头 "}`)
	assert.Len(t, decode[[]object](t, c.get(job+"/explain").text("sources")), 2)

	exported := c.get("/api/export?subject=job")
	assert.Equal(t, "attachment; filename=job.csv", exported.header.Get("Content-Disposition"))
	assert.Contains(t, exported.body, "\r\na/1?,,,'=1+1,")
	assert.Contains(t, c.want(http.StatusNotFound, "GET /api/export?subject=audience/none").header.Get("Content-Type"), "problem+json")

	const edits = "data://admin@system-ui/"
	assert.JSONEq(t, `["admin"]`, c.get("/api/files/impact?prefix="+edits).text("contributors"))
	c.finish(c.want(http.StatusAccepted, "POST /api/files/retract", `{"prefix": "`+edits+`"}`))
	assert.Equal(t, "Go 工程师", c.get(job).text("name"))
	assert.Empty(t, c.list("/api/companies", "id"))
	assert.Subset(t, s.did("admin"), []string{"job.edit a/1?", "job_tag.edit a/1?", "source.retract " + edits})
}

func TestTextInAnotherEncodingIsUploaded(t *testing.T) {
	t.Parallel()
	c := newSite(t, "up").as("operator")
	const gbk = "id;name;year\na;\xb3\xf8\xca\xa6;\nb;;x\nc;;y\n"
	assert.Contains(t, c.want(http.StatusUnprocessableEntity, "POST /api/files", gbk).body, "not in UTF-8")
	assert.Contains(t, c.want(http.StatusBadRequest, "POST /api/files?encoding=gkb", gbk).body, "is not an encoding")
	c.finish(c.want(http.StatusAccepted, "POST /api/files?encoding=gbk", gbk))
	assert.Equal(t, "厨师", c.get("/api/jobs/a").text("name"))
	assert.Equal(t, []string{"x", "y"}, c.list("/api/rejected", "value"))
}
