package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestABackfillOfPrunedTimesNeedsForce(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Script, name: daily, spec: {sql: select 1, schedule: {cron: "0 9 * * *"}}}`)
	testbed.Exec(t, s.DB, `update sluice.resource set pruned_from = '2026-02-01', pruned_to = '2026-04-01'`)
	form := url.Values{"from": {"2026-03-01"}, "to": {"2026-03-01"}}
	status, page := s.Fetch(token, "/schedules/script/daily/backfill", form)
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, page, "has been pruned")

	form.Set("force", "true")
	status, page = s.Fetch(token, "/schedules/script/daily/backfill", form)
	require.Equal(t, http.StatusOK, status, page)
	assert.Contains(t, page, "backfilled by")
}
