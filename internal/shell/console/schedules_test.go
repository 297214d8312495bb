package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAScheduleIsPausedResumedAndBackfilled(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Task, name: s, spec: {type: say, schedule: {every: 1s, start: 2026-03-01, timezone: UTC}}}`)
	assert.Contains(t, s.Click(token, "/schedules", "Pause"), "Resume")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.firing where skipped = 'paused')`)
	assert.Contains(t, s.Click(token, "/schedules/task/s", "Resume"), "the schedule is paused")

	s.Apply(0, `{kind: Task, name: daily, spec: {type: say, schedule: {cron: "0 9 * * *"}}}`)
	status, page := s.Fetch(token, "/schedules/task/daily/backfill", url.Values{"from": {"2026-03-01"}, "to": {"2026-03-02"}})
	require.Equal(t, http.StatusOK, status, page)
	assert.Contains(t, page, "2026-03-02 09:00:00")
	assert.Equal(t, 2, strings.Count(page, "backfilled by"))
}

func TestABackfillOfPrunedTimesNeedsForce(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Task, name: daily, spec: {type: say, schedule: {cron: "0 9 * * *"}}}`)
	testbed.Exec(t, s.DB, `update sluice.resource set pruned_from = '2026-02-01', pruned_to = '2026-04-01'`)
	form := url.Values{"from": {"2026-03-01"}, "to": {"2026-03-01"}}
	status, page := s.Fetch(token, "/schedules/task/daily/backfill", form)
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, page, "has been pruned")

	form.Set("force", "true")
	status, page = s.Fetch(token, "/schedules/task/daily/backfill", form)
	require.Equal(t, http.StatusOK, status, page)
	assert.Contains(t, page, "backfilled by")
}
