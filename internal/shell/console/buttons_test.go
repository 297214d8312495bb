package console_test

import (
	"html"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var postedForm = regexp.MustCompile(`(?s)<form[^>]* method="post" action="([^"]+)".*?</form>`)

// click posts the form of the first button that has a label, and returns the page that this leads to.
func (s *site) click(token, page, label string) string {
	s.t.Helper()
	button := regexp.MustCompile(`<button(?:[^>]* name="(\w+)" value="([^"]*)")?[^>]*>` + label + `</button>`)
	_, shown := s.fetch(token, page, nil)
	for _, found := range postedForm.FindAllStringSubmatch(shown, -1) {
		if pressed := button.FindStringSubmatch(found[0]); pressed != nil {
			form := formOf(found[0])
			if pressed[1] != "" {
				form.Set(pressed[1], html.UnescapeString(pressed[2]))
			}
			status, next := s.fetch(token, html.UnescapeString(found[1]), form)
			require.Equal(s.t, http.StatusOK, status, next)
			return next
		}
	}
	require.FailNow(s.t, page+" has no button "+label, shown)
	return ""
}

func TestWorkIsStartedPausedCancelledAndRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token := s.token("operator")
	newest := func(table string) string {
		return "/" + table + "s/" + testbed.Value[string](t, s.DB, `select id from sluice.`+table+` order by create_datetime desc limit 1`)
	}
	testbed.Exec(t, s.DB, `create table mended ()`)
	s.apply(`{kind: Task, name: t, spec: {type: fragile}}`)
	s.Run(0, "queue", "pause", "fragile")

	s.click(token, "/resources", "Run now")
	assert.Contains(t, s.click(token, newest("run"), "Cancel the run"), "Cancelled")
	s.click(token, newest("run"), "Retry what failed")
	assert.Contains(t, s.click(token, newest("task"), "Cancel the task"), "Cancelled")
	s.click(token, newest("task"), "Retry now")
	s.click(token, "/", "Resume")
	testbed.UntilSQL(t, s.DB, `select array_agg(status order by create_datetime)::text = '{cancelled,cancelled,succeeded}' from sluice.run`)
	assert.Contains(t, s.click(token, "/", "Pause"), "The queue default is paused.")
}

func TestAnAudienceIsTriedRejectedDeletedAndRestored(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token := s.token("operator")
	s.Run(0, "import", s.workbook())
	s.click(token, "/files", "Merge again")
	named := func(name string) {
		s.apply(`{kind: Audience, name: 厨师, spec: {dataset: jobs, rule: {field: name, operator: "=", value: ` + name + `},
  onEnter: [{action: tag, with: {tag: cook}}], hold: {maxLeft: 1}}}`)
	}
	named("厨师")
	assert.Contains(t, s.click(token, "/audiences/厨师", "Dry run"), "This is a dry run")
	s.Run(0, "run", "audience/厨师")
	named("Go")
	s.Run(3, "run", "audience/厨师")
	held := "/runs/" + testbed.Value[string](t, s.DB, `select id from sluice.run where status = 'held'`)
	assert.Contains(t, s.click(token, held, "Reject"), "Rejected")

	const page = "/resources/audience/厨师"
	assert.Contains(t, s.click(token, page+"?version=1", "Restore this version"), "value: 厨师")
	assert.Contains(t, s.click(token, page, "Delete"), "Recycle bin")
	assert.Contains(t, s.click(token, "/resources?deleted=1", "Restore"), "Open in the builder")
}
