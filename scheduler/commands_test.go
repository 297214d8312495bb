package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestAScheduleThatHasRunItsCourseCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Start("up", "--listen", "127.0.0.1:0").Logged("scheduler started")
	once := marker("s", "schedule: {at: "+time.Now().Add(4*time.Second).Format(time.RFC3339)+"}")
	s.Apply(0, once)
	s.Until(`select exists (select from mark) and (select next_datetime is null from sluice.schedule)`)
	assert.Contains(t, s.Apply(0, once).Stderr, "it fires no more: that time has passed")
	assert.Equal(t, "[]\n", s.Run(0, "next", "marker/s", "--json").Stdout)
}

func TestNextPrintsTimesInTheSchedulesZone(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	assert.Contains(t, s.Apply(0, marker("s", `schedule: {cron: "30 2 * * *", timezone: America/New_York}`), marker("bare", "")).Stdout, "T02:30:00-0")
	assert.Equal(t, []string{"2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"},
		testbed.JSON[[]string](t, s.Run(0, "next", "marker/s", "--from", "2027-03-13T07:30:00Z", "--count", "2", "--json")))
	assert.Contains(t, s.Run(1, "next", "marker/bare").Stderr, "marker/bare has no schedule")
	s.Run(2, "next", "marker/s", "--from", "tomorrow")
	s.Run(2, "next", "marker/s", "--count", "0")
}

func TestAPauseOutlastsAFileThatSaysNothingOfIt(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	paused := func() bool {
		return testbed.Value[bool](t, s.DB, `select rule -> 'paused' is not null from sluice.schedule`)
	}
	with := func(more string) string { return marker("s", "schedule: {every: 1h, "+more+"}") }
	s.Apply(0, with(""))
	s.Run(0, "pause", "marker/s")
	s.Run(0, "pause", "marker/s")
	assert.Contains(t, s.Run(0, "get", "marker/s").Stdout, "paused: true")
	assert.Contains(t, s.Apply(0, with("")).Stderr, "it stays paused")
	assert.True(t, paused())
	s.Apply(0, with("paused: false"))
	assert.False(t, paused())

	s.Apply(0, with("paused: true"))
	s.Apply(0, with(""))
	assert.False(t, paused(), "a file's own pause ends with its line")
	s.Apply(0, with("paused: true"))
	assert.Contains(t, s.Run(0, "resume", "marker/s").Stdout, "next")
	assert.False(t, paused())
}

func TestABackfillRunsEachMissingTimeInOrder(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values ('2026-03-09')`)
	s.Apply(0, marktest.Document("Calendar", "weekdays", ""), dateMarker("s", `schedule: {cron: "30 0 * * *", calendar: weekdays}`))
	backfill := func(status int, flags ...string) (statuses []string) {
		for _, f := range testbed.JSON[[]struct{ Status string }](t, s.Run(status, append([]string{"backfill", "task/s", "--json", "--from", "2026-03-05", "--to", "2026-03-10"}, flags...)...)) {
			statuses = append(statuses, f.Status)
		}
		return statuses
	}
	assert.Equal(t, []string{"", "", "", ""}, backfill(0, "--dry-run"))
	assert.Equal(t, []string{"succeeded", "succeeded", "failed", "succeeded"}, backfill(1))
	assert.Equal(t, []string{"2026-03-05", "2026-03-06", "2026-03-10"}, s.Marks())
	s.Exec(`delete from broken`)
	backfill(0)
	assert.Equal(t, []string{"2026-03-09"}, s.Marks())
	backfill(0, "--force")
	assert.Len(t, s.Marks(), 4)

	assert.Contains(t, s.Run(2, "backfill", "task/s", "--from", "2000-01-01").Stderr, "more than 1000 fire times")
	assert.Contains(t, s.Run(2, "backfill", "task/s", "--from", "2099-01-01").Stderr, "has not come yet")
}
