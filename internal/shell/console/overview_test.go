package console_test

import (
	"html"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestTheOverviewShowsATaskThatWillRetry(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	s.Apply(0, `{kind: Task, name: t, spec: {type: fragile, policy: {retry: {max: 1, delay: 1h}}}}`)
	s.Run(0, "run", "task/t", "--detach")
	testbed.UntilSQL(t, s.DB, `select status = 'ERROR' from sluice.task`)
	_, shown := s.Fetch(s.Token("viewer"), "/", nil)
	assert.NotContains(t, shown, "All is well")
	assert.Contains(t, shown, html.EscapeString(webtest.Markup))
}

func TestSlowAnOperatorFindsAFailureAndRetriesIt(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0")
	b.Open(s.SignInLink())
	b.Sees(".troubles", webtest.Markup)
	b.Press(".troubles .button")
	b.Press(".lines a")
	b.Sees("pre.error", webtest.Markup)

	testbed.Exec(t, s.DB, `create table mended ()`)
	b.Press("#retry")
	b.Sees("#status", "Finished")
	b.Press(`nav [href="/"]`)
	b.Sees(".verdict", "All is well")

	b.Press(`[value="zh-Hans"]`)
	b.Sees(".verdict", "一切正常")
	b.Press(`[value="dark"]`)
	b.Until(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.Press(`[action="/sign-out"] button`)
	b.Sees("label", "令牌")
}
