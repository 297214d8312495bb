package reviewtest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// NewSite returns a site that has the extractor "postings".
func NewSite(t testing.TB) *webtest.Site {
	s := webtest.NewSite(t, "up", extractiontest.Env)
	s.Apply(0, extractiontest.Serve(t, "", extractiontest.Accept))
	return s
}

// AnswerWith has the extractor finish the task that is running, and returns that task's id.
func AnswerWith(s *webtest.Site, records ...string) string {
	testbed.UntilSQL(s.T, s.DB, `select exists (select from sluice.kg_task where status = 'running')`)
	task := testbed.Value[string](s.T, s.DB, `select id from sluice.kg_task where status = 'running'`)
	body := fmt.Sprintf(`{"external_task_id": "x%s", "status": "finished", "records": [%s]}`, task, strings.Join(records, ","))
	for _, name := range []string{"status", "extract"} {
		request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, s.URL+"/api/callback/"+name, strings.NewReader(body))
		require.NoError(s.T, err)
		request.Header, request.Close = extractiontest.Signed(extractiontest.Secret, time.Now(), body), true
		response, err := http.DefaultClient.Do(request)
		require.NoError(s.T, err)
		require.NoError(s.T, response.Body.Close())
		require.Equal(s.T, http.StatusOK, response.StatusCode, name)
	}
	return task
}

// ReviewableByForms takes records as far as their candidates, and returns the task's id.
func ReviewableByForms(s *webtest.Site, token string, records ...string) string {
	status, shown := s.Fetch(token, "/graph/tasks", url.Values{
		"extractor": {"postings"}, "entity": {"company", "job", "skill"}, "relation": {"posts", "requires"},
	})
	require.Equal(s.T, http.StatusOK, status, shown)
	s.Click(token, "/graph/tasks/"+testbed.Value[string](s.T, s.DB, `select id from sluice.kg_task where status = 'created'`), "Start")
	task := AnswerWith(s, records...)
	s.Click(token, "/graph/tasks/"+task, "Begin the review")
	return task
}
