package schedule_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/scheduler/schedule"
)

func written(times []time.Time) (texts []string) {
	for _, t := range times {
		texts = append(texts, t.Format(time.RFC3339))
	}
	return texts
}

// byTheClock is what somebody does who watches the wall clock each minute: they fire when it first gets to a wanted
// time, or jumps past one. With again, they also fire when it shows a wanted time once more.
func byTheClock(from, to time.Time, again bool, wanted func(wall time.Time) bool) (times []time.Time) {
	wallOf := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	seen := wallOf(from.Add(-time.Minute))
	for t := from; t.Before(to); t = t.Add(time.Minute) {
		due := again && wanted(wallOf(t))
		for wall := wallOf(t); seen.Before(wall); due = due || wanted(seen) {
			seen = seen.Add(time.Minute)
		}
		if due {
			times = append(times, t)
		}
	}
	return times
}

func TestAYearOfTimesIsWhatTheWallClockShows(t *testing.T) {
	t.Parallel()
	for _, name := range []zone.Name{"Asia/Shanghai", newYork, "Australia/Lord_Howe"} {
		location, err := name.Load()
		require.NoError(t, err)
		from := time.Date(2027, 1, 1, 0, 0, 0, 0, location)
		to := from.AddDate(1, 0, 0)
		for cron, wanted := range map[schedule.Cron]func(time.Time) bool{
			"15 2 * * *":   func(w time.Time) bool { return w.Hour() == 2 && w.Minute() == 15 },
			"45 1 * * 0":   func(w time.Time) bool { return w.Hour() == 1 && w.Minute() == 45 && w.Weekday() == time.Sunday },
			"*/10 * * * *": func(w time.Time) bool { return w.Minute()%10 == 0 },
		} {
			times, err := schedule.Rule{Cron: cron, Timezone: name}.Times()
			require.NoError(t, err)
			everyHour := cron == "*/10 * * * *"
			assert.Equal(t, written(byTheClock(from, to, everyHour, wanted)), written(times.Between(from, to.Add(-time.Second), 1e6)), "%s in %s", cron, name)
		}
	}
}

func TestIntervalsOnceStartAndEnd(t *testing.T) {
	t.Parallel()
	const from = "2027-03-13T10:07:00Z"
	for name, test := range map[string]struct {
		rule schedule.Rule
		want []string
	}{
		"an interval keeps to the clock's quarters": {
			schedule.Rule{Every: "15m", End: "2027-03-13 18:30"}, []string{"2027-03-13T18:15:00+08:00", "2027-03-13T18:30:00+08:00"},
		},
		"or counts from its start": {
			schedule.Rule{Every: "7h", Start: "2027-03-13 09:10", End: "2027-03-14"},
			[]string{"2027-03-13T23:10:00+08:00", "2027-03-14T06:10:00+08:00", "2027-03-14T13:10:00+08:00", "2027-03-14T20:10:00+08:00"},
		},
		"an interval is time that passes, whatever the clocks do": {
			schedule.Rule{Every: "1d", Timezone: newYork, Start: "2027-03-13 09:00", End: "2027-03-14"},
			[]string{"2027-03-13T09:00:00-05:00", "2027-03-14T10:00:00-04:00"},
		},
		"once":                 {schedule.Rule{At: "2027-04-01T09:00:00Z"}, []string{"2027-04-01T17:00:00+08:00"}},
		"once, in a gap":       {schedule.Rule{At: "2027-03-14 02:30", Timezone: newYork}, []string{"2027-03-14T03:00:00-04:00"}},
		"once, in the past":    {schedule.Rule{At: "2027-01-01"}, nil},
		"once, before a start": {schedule.Rule{At: "2027-04-01", Start: "2027-05-01"}, nil},
		"both days count whole": {
			schedule.Rule{Cron: "0 0,23 * * *", Start: "2027-06-01", End: "2027-06-01"}, []string{"2027-06-01T00:00:00+08:00", "2027-06-01T23:00:00+08:00"},
		},
		"only after others": {schedule.Rule{After: []string{"plan/a"}}, nil},
	} {
		test.rule.Timezone = cmp.Or(test.rule.Timezone, "Asia/Shanghai")
		times, err := test.rule.Times()
		require.NoError(t, err)
		assert.Equal(t, test.want, written(times.Coming(instant(t, from), 9)), name)
	}
}

func TestACalendarThatLeavesNoDayEndsTheSearch(t *testing.T) {
	t.Parallel()
	days := schedule.Calendar{Days: []schedule.Day{{Date: "2040-02-04", IsOffDay: new(false)}}}.Index("c")
	times, err := schedule.Rule{Cron: "* * * * * 6", Timezone: "Asia/Shanghai"}.Times()
	require.NoError(t, err)
	assert.Equal(t, []string{"2040-02-04T00:00:00+08:00"}, written(times.On(days).Coming(instant(t, "2027-01-01T00:00:00Z"), 1)))
	assert.Zero(t, times.On(days).Next(instant(t, "2040-02-05T00:00:00Z")))
}

func TestAYearWithoutEntriesIsWarnedOfAhead(t *testing.T) {
	t.Parallel()
	days := schedule.Calendar{Days: []schedule.Day{{Date: "2027-10-01", IsOffDay: new(true)}}}.Index("cn")
	assert.Empty(t, days.Unpublished(instant(t, "2027-11-01T00:00:00Z")))
	assert.Contains(t, days.Unpublished(instant(t, "2027-12-01T00:00:00Z"))[0], "calendar/cn has no entries for 2028")
	assert.Contains(t, days.Unpublished(instant(t, "2027-03-01T00:00:00Z"), instant(t, "2029-01-01T00:00:00Z"))[0], "2029")
}
