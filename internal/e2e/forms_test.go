package e2e_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAFormThatIsSubmittedTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s := reviewtest.NewSite(t)
	token := s.Token("admin")
	count := func(rows string) int { return testbed.Value[int](t, s.DB, `select count(*) from `+rows) }
	formAt := func(path string) url.Values {
		_, shown := s.Fetch(token, path, nil)
		return webtest.FormOf(shown)
	}

	created := formAt("/new-resource")
	created.Set("document", `{kind: Script, name: s, spec: {sql: select 1}}`)
	s.DoubleClick(token, "/resources", created)

	first := s.DoubleClick(token, "/runs", formAt("/resources/script/s"))
	assert.Equal(t, 1, count("sluice.run"))
	assert.NotEqual(t, first, s.DoubleClick(token, "/runs", formAt("/resources/script/s")), "a page that is loaded again acts again")
	assert.Equal(t, 2, count("sluice.run"))

	extraction := formAt("/graph/new-task")
	extraction["entity"], extraction["relation"] = []string{"company", "job", "skill"}, []string{"posts"}
	extraction.Set("start", "1")
	s.DoubleClick(token, "/graph/tasks", extraction)
	assert.Equal(t, 1, count("sluice.kg_task"))

	pageID := formAt("/files").Get("page-id")
	upload := func(id string) string {
		var body bytes.Buffer
		parts := multipart.NewWriter(&body)
		require.NoError(t, parts.WriteField("page-id", pageID))
		require.NoError(t, parts.WriteField("type", "job"))
		file, err := parts.CreateFormFile("file", "jobs.csv")
		require.NoError(t, err)
		_, err = io.WriteString(file, "job_id,name\n"+id+",Cook\n")
		require.NoError(t, err)
		require.NoError(t, parts.Close())
		status, location := s.Post(token, "/files", parts.FormDataContentType(), body.Bytes())
		require.Equal(t, http.StatusSeeOther, status)
		return location
	}
	uploaded := upload("a")
	assert.Equal(t, uploaded, upload("a"))
	assert.NotEqual(t, uploaded, upload("b"), "another file from the same page is another submission")

	refused := formAt("/new-resource")
	refused.Set("document", `{kind: Limit, name: l, spec: {password: hunter2}}`)
	status, _ := s.Fetch(token, "/resources", refused)
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Zero(t, count(`sluice.form_submission where position('hunter2' in page) > 0`))
}
