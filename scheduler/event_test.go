package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func (s *site) skips(ref string) (details []string) {
	s.t.Helper()
	for _, f := range testbed.JSON[[]struct{ Skipped, Detail string }](s.t, s.Run(0, "firings", ref, "--json")) {
		if f.Skipped != "" {
			details = append(details, f.Skipped+": "+f.Detail)
		}
	}
	return details
}

func TestAResourceRunsOnceAllThatItFollowsHaveEnded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("a", ""), marker("b", ""), marker("other", ""), marker("both", `schedule: {after: [script/a, Scripts/B], within: 1h}`),
		marker("anyhow", `schedule: {after: [script/b], when: finished}`), marker("third", `schedule: {after: [script/both]}`))
	s.Run(0, "run", "script/other", "--detach")
	s.Run(0, "run", "script/a")
	s.Run(0, "run", "script/a")
	s.Run(0, "run", "script/b", "--dry-run")
	assert.Equal(t, []string{"a", "a"}, s.marks(), "a command stands in for nothing else")
	assert.Contains(t, s.Run(0, "run", "script/b").Stderr, "It started script/third, which is succeeded")
	assert.ElementsMatch(t, []string{"b", "both", "anyhow", "third"}, s.marks())

	s.Run(0, "run", "script/b")
	assert.ElementsMatch(t, []string{"b", "anyhow"}, s.marks(), "each completion is used once")
	s.exec(`update sluice.completion set end_datetime = now() - interval '2h'`)
	s.Run(0, "run", "script/a")
	s.exec(`insert into broken values ('b')`)
	failed := s.command(1, "run", "script/b")
	assert.Equal(t, []string{"a", "anyhow"}, s.marks())
	assert.Equal(t, []string{
		"unmet: script/b ended as failed", "unmet: script/b ended more than 1h before", "unmet: it waits for script/a",
		"unmet: it waits for script/b", "unmet: it waits for script/b",
	}, s.skips("script/both"))

	s.exec(`delete from broken`)
	s.Run(0, "runs", "retry", failed.ID)
	assert.ElementsMatch(t, []string{"b", "both", "anyhow", "third"}, s.marks(), "however it was started")
}

func TestBesideATimeTheConditionIsTestedThen(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("a", ""), marker("f", `schedule: {every: 1s, after: [script/a]}`))
	s.Run(0, "run", "script/a")
	assert.Equal(t, []string{"a"}, s.marks())
	s.Start("up", "--listen", "127.0.0.1:0")
	s.until(`select count(*) filter (where skipped = 'unmet') >= 2 and exists (select from mark) from sluice.firing`)
	assert.Equal(t, []string{"f"}, s.marks())
	assert.Equal(t, []string{"schedule"}, s.texts(`select trigger from sluice.run where resource = 'script/f'`))
}

func TestAPausedFollowerDoesNotRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("a", ""), marker("f", `schedule: {after: [script/a]}`))
	s.Run(0, "pause", "script/f")
	s.Run(0, "run", "script/a")
	assert.Equal(t, []string{"a"}, s.marks())
	assert.Equal(t, []string{"paused: the schedule is paused"}, s.skips("script/f"))
}

func TestAnEndDuringTheFollowersRunLeavesOneRunPending(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const unattended = `policy: {workers: later}, schedule: {after: [script/a]`
	s.Apply(0, marker("a", ""), marker("f", unattended+"}"), marker("skips", unattended+", overlap: skip}"))
	s.Start("worker")
	for range 3 {
		s.Run(0, "run", "script/a")
	}
	s.until(`select count(*) = 6 from sluice.firing`)
	s.Start("worker", "--label", "later")
	s.until(`select not exists (select from sluice.run where end_datetime is null)`)
	assert.ElementsMatch(t, []string{"a", "a", "a", "f", "f", "skips"}, s.marks())
	assert.Contains(t, s.skips("script/f")[0], "covers this end too")
}
