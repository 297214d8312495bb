package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestWorkIsStartedPausedCancelledAndRetried(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	newest := func(table string) string {
		return "/" + table + "s/" + testbed.Value[string](t, s.DB, `select id from sluice.`+table+` order by create_datetime desc limit 1`)
	}
	testbed.Exec(t, s.DB, `create table mended ()`)
	s.Apply(0, `{kind: Task, name: t, spec: {type: fragile}}`)
	s.Run(0, "queue", "pause", "fragile")

	s.Click(token, "/resources", "Run now")
	assert.Contains(t, s.Click(token, newest("run"), "Cancel the run"), "Cancelled")
	s.Click(token, newest("run"), "Retry what failed")
	assert.Contains(t, s.Click(token, newest("task"), "Cancel the task"), "Cancelled")
	s.Click(token, newest("task"), "Retry now")
	s.Click(token, "/", "Resume")
	testbed.UntilSQL(t, s.DB, `select array_agg(status order by create_datetime)::text = '{cancelled,cancelled,succeeded}' from sluice.run`)
	assert.Contains(t, s.Click(token, "/", "Pause"), "The queue default is paused.")
}
