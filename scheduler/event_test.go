package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func skips(s *marktest.Site, ref string) (details []string) {
	s.T.Helper()
	for _, f := range testbed.JSON[[]struct{ Skipped, Detail string }](s.T, s.Run(0, "firings", ref, "--json")) {
		if f.Skipped != "" {
			details = append(details, f.Skipped+": "+f.Detail)
		}
	}
	return details
}

func TestAResourceRunsOnceAllThatItFollowsHaveEnded(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marker("a", ""), marker("b", ""), marker("other", ""), marker("both", `schedule: {after: [marker/a, Markers/B], within: 1h}`),
		marker("anyhow", `schedule: {after: [marker/b], when: finished}`), marker("third", `schedule: {after: [marker/both]}`))
	s.Run(0, "run", "marker/other", "--detach")
	s.Run(0, "run", "marker/a")
	s.Run(0, "run", "marker/a")
	s.Run(0, "run", "marker/b", "--dry-run")
	assert.Equal(t, []string{"a", "a"}, s.Marks(), "a command stands in for nothing else")
	assert.Contains(t, s.Run(0, "run", "marker/b").Stderr, "It started marker/third, which is succeeded")
	assert.ElementsMatch(t, []string{"b", "both", "anyhow", "third"}, s.Marks())

	s.Run(0, "run", "marker/b")
	assert.ElementsMatch(t, []string{"b", "anyhow"}, s.Marks(), "each completion is used once")
	s.Exec(`update sluice.completion set end_datetime = now() - interval '2h'`)
	s.Run(0, "run", "marker/a")
	s.Exec(`insert into broken values ('b')`)
	failed := s.Command(1, "run", "marker/b")
	assert.Equal(t, []string{"a", "anyhow"}, s.Marks())
	assert.Equal(t, []string{
		"unmet: marker/b ended as failed", "unmet: marker/b ended more than 1h before", "unmet: it waits for marker/a",
		"unmet: it waits for marker/b", "unmet: it waits for marker/b",
	}, skips(s, "marker/both"))

	s.Exec(`delete from broken`)
	s.Run(0, "runs", "retry", failed.ID)
	assert.ElementsMatch(t, []string{"b", "both", "anyhow", "third"}, s.Marks(), "however it was started")
}

func TestBesideATimeTheConditionIsTestedThen(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marker("a", ""), marker("f", `schedule: {every: 1s, after: [marker/a]}`))
	s.Run(0, "run", "marker/a")
	assert.Equal(t, []string{"a"}, s.Marks())
	s.Start("up", "--listen", "127.0.0.1:0")
	s.Until(`select count(*) filter (where skipped = 'unmet') >= 2 and exists (select from mark) from sluice.firing`)
	assert.Equal(t, []string{"f"}, s.Marks())
	assert.Equal(t, []string{"schedule"}, s.Texts(`select trigger from sluice.run where resource = 'marker/f'`))
}

func TestAPausedFollowerDoesNotRun(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marker("a", ""), marker("f", `schedule: {after: [marker/a]}`))
	s.Run(0, "pause", "marker/f")
	s.Run(0, "run", "marker/a")
	assert.Equal(t, []string{"a"}, s.Marks())
	assert.Equal(t, []string{"paused: the schedule is paused"}, skips(s, "marker/f"))
}

func TestAnEndDuringTheFollowersRunLeavesOneRunPending(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	const unattended = `policy: {workers: later}, schedule: {after: [marker/a]`
	s.Apply(0, marker("a", ""), marker("f", unattended+"}"), marker("skips", unattended+", overlap: skip}"))
	s.Start("worker")
	for range 3 {
		s.Run(0, "run", "marker/a")
	}
	s.Until(`select count(*) = 6 from sluice.firing`)
	s.Start("worker", "--label", "later")
	s.Until(`select not exists (select from sluice.run where end_datetime is null)`)
	assert.ElementsMatch(t, []string{"a", "a", "a", "f", "f", "skips"}, s.Marks())
	assert.Contains(t, skips(s, "marker/f")[0], "covers this end too")
}
