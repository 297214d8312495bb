package console_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAFormThatIsSubmittedTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s := graphSite(t)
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

func TestSigningOutTwiceLeadsToTheSamePage(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	visit := func(method, address, form string) *url.URL {
		request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form))
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := client.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Request.URL
	}
	home := visit(http.MethodGet, s.SignInLink(), "")
	session := jar.Cookies(home)
	for range 2 {
		jar.SetCookies(home, session)
		assert.Equal(t, "/sign-in", visit(http.MethodPost, s.URL+"/sign-out", "page-id=1").Path)
	}
}

func TestSlowTheSecondClickOfADoubleClickPressesNothingOnTheNextPage(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	b.Open(s.SignInLink())
	b.Press(`[action="/queue/pause"] button`)
	b.Until(`document.querySelector('[action="/queue/resume"] button')
		?.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true})) === false`)
	assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select count(*) from sluice.queue_pause`))
}
