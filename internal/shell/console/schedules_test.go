package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestSlowAFlowIsDrawnAsItRunsAndResumedInTheBrowser(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	s.Apply(0, nightly)
	group := func(name, status string) {
		t.Helper()
		b.Until(`document.querySelector('.flow [data-group=%q][data-status=%q]')`, name, status)
	}
	b.Open(s.SignInLink())
	s.Run(0, "queue", "pause", "fragile")
	b.Open(s.URL + "/resources/flow/夜间")
	group("top", "waiting")
	b.Until(`document.querySelectorAll(".flow .edge").length === 5`)
	b.Press(`form[action="/runs"] button`)
	group("top", "succeeded")
	group("right", "running")
	group("bottom", "waiting")
	s.Run(0, "queue", "resume")
	group("right", "failed")
	group("bottom", "skipped")

	testbed.Exec(t, s.DB, `create table mended ()`)
	b.Press(`form[action$="/retry"] button`)
	group("bottom", "succeeded")
	b.Open(s.URL + "/resources/script/fine")
	b.Sees("main", "shown: <img src=x")
	b.Open(s.URL + "/inbox")
	b.Sees("main", "task/fragile has recovered")
	b.Press(`button[name="up-to"]`)
	b.Until(`!document.querySelector(".count") && document.querySelectorAll(".read").length === 2`)
}

func TestAScheduleIsPausedResumedAndBackfilled(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Script, name: s, spec: {sql: select 1, schedule: {every: 1s, start: 2026-03-01, timezone: UTC}}}`)
	assert.Contains(t, s.Click(token, "/schedules", "Pause"), "Resume")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.firing where skipped = 'paused')`)
	assert.Contains(t, s.Click(token, "/schedules/script/s", "Resume"), "the schedule is paused")

	s.Apply(0, `{kind: Script, name: daily, spec: {sql: select 1, schedule: {cron: "0 9 * * *"}}}`)
	status, page := s.Fetch(token, "/schedules/script/daily/backfill", url.Values{"from": {"2026-03-01"}, "to": {"2026-03-02"}})
	require.Equal(t, http.StatusOK, status, page)
	assert.Contains(t, page, "2026-03-02 09:00:00")
	assert.Equal(t, 2, strings.Count(page, "backfilled by"))
}

func TestTheBuilderKeepsAScheduleThatItHasNoControlFor(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Audience, name: a, spec: {dataset: jobs, rule: {combinator: and, rules: [{field: name, operator: notNull}]},
		schedule: {every: 1d, window: "09:00-18:00"}}}`)
	save := func(every string) string {
		_, shown := s.Fetch(token, "/audiences/a", nil)
		form := webtest.FormOf(shown)
		form.Set("do", "save")
		form.Set("every", every)
		status, shown := s.Fetch(token, "/builder", form)
		require.Equal(t, http.StatusOK, status, shown)
		return testbed.Value[string](t, s.DB, `select (rule - 'timezone')::text from sluice.schedule`)
	}
	assert.JSONEq(t, `{"every": "1d", "window": "09:00-18:00"}`, save("other"))
	assert.JSONEq(t, `{"cron": "0 * * * *", "window": "09:00-18:00"}`, save("hour"))
}
