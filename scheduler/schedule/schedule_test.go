package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/scheduler/schedule"
)

const newYork = "America/New_York"

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestNext(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		cron schedule.Cron
		zone zone.Name
		from string
		want []string
	}{
		"east of UTC":       {"0 9 * * *", "Asia/Shanghai", "2027-01-04T01:00:00Z", []string{"2027-01-05T09:00:00+08:00"}},
		"with seconds":      {"*/20 * * * * *", "UTC", "2027-01-04T00:00:39.5Z", []string{"2027-01-04T00:00:40Z", "2027-01-04T00:01:00Z"}},
		"a word":            {" @daily ", "Asia/Shanghai", "2027-01-04T00:00:00Z", []string{"2027-01-05T00:00:00+08:00"}},
		"a leap day":        {"0 0 29 2 *", "UTC", "2027-01-04T00:00:00Z", []string{"2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"}},
		"Sunday as 7":       {"0 0 * * 7", "UTC", "2027-01-04T00:00:00Z", []string{"2027-01-10T00:00:00Z", "2027-01-17T00:00:00Z"}},
		"a range up to SUN": {"0 0 * * SAT-SUN", "UTC", "2027-01-09T00:00:00Z", []string{"2027-01-10T00:00:00Z", "2027-01-16T00:00:00Z"}},
		"a range up to 7": {
			"0 0 * * 2,6-7", "UTC", "2027-01-06T00:00:00Z", []string{"2027-01-09T00:00:00Z", "2027-01-10T00:00:00Z", "2027-01-12T00:00:00Z"},
		},
		"a skipped time fires at the gap's end": {
			"30 2 * * *", newYork, "2027-03-13T12:00:00Z", []string{"2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"},
		},
		"all of a gap fires once": {
			"*/20 * * * *", newYork, "2027-03-14T01:50:00-05:00", []string{"2027-03-14T03:00:00-04:00", "2027-03-14T03:20:00-04:00"},
		},
		"a gap at midnight": {
			"@daily", "America/Santiago", "2024-09-07T12:00:00Z", []string{"2024-09-08T01:00:00-03:00", "2024-09-09T00:00:00-03:00"},
		},
		"a gap of half an hour": {"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00:00Z", []string{"2027-10-03T02:30:00+11:00"}},
		"a gap past the tables": {"30 2 * * *", newYork, "2050-03-12T12:00:00Z", []string{"2050-03-13T03:00:00-04:00"}},
		"a repeated time fires once": {
			"30 1 * * *", newYork, "2027-11-06T12:00:00Z", []string{"2027-11-07T01:30:00-04:00", "2027-11-08T01:30:00-05:00"},
		},
		"asked during the repeat": {"30 1,2 * * *", newYork, "2027-11-07T01:10:00-05:00", []string{"2027-11-07T02:30:00-05:00"}},
		"every hour goes on through the repeated one": {
			"@hourly", newYork, "2027-11-07T00:10:00-04:00", []string{"2027-11-07T01:00:00-04:00", "2027-11-07T01:00:00-05:00", "2027-11-07T02:00:00-05:00"},
		},
		"every hour, spelled as a range": {"30 0-23 * * 0", newYork, "2027-11-07T01:10:00-05:00", []string{"2027-11-07T01:30:00-05:00"}},
		"every second, to the end of the repeat": {
			"* * * * * *", newYork, "2027-11-07T01:59:58.5-05:00", []string{"2027-11-07T01:59:59-05:00", "2027-11-07T02:00:00-05:00"},
		},
		"every hour of another day": {"0 * * * 1", newYork, "2027-11-07T00:10:00-04:00", []string{"2027-11-08T00:00:00-05:00"}},
		"a repeat past the tables":  {"0 * * * *", newYork, "2050-11-06T01:10:00-04:00", []string{"2050-11-06T01:00:00-05:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			times, err := schedule.Rule{Cron: test.cron, Timezone: test.zone}.Times()
			require.NoError(t, err)
			at := instant(t, test.from)
			for _, want := range test.want {
				at = times.Next(at)
				assert.Equal(t, want, at.Format(time.RFC3339))
			}
		})
	}
}

func TestLatestEndsWithTheLatestTimeThatIsDue(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		cron             schedule.Cron
		first, now, want string
	}{
		{"0 9 * * *", "2027-01-04T09:00:00-05:00", "2027-01-05T08:59:59-05:00", "2027-01-04T09:00:00-05:00"},
		{"0 9 * * *", "2027-01-04T09:00:00-05:00", "2027-01-09T09:00:00-05:00", "2027-01-09T09:00:00-05:00"},
		{"* * * * * *", "1997-01-04T09:00:00-05:00", "2027-01-04T09:00:07.9-05:00", "2027-01-04T09:00:07-05:00"},
		{"* 9 * * *", "2027-01-04T09:00:00-05:00", "2027-01-09T12:00:00-05:00", "2027-01-09T09:59:00-05:00"},
		{"30 2 * * *", "2027-03-01T02:30:00-05:00", "2027-03-14T12:00:00-04:00", "2027-03-14T03:00:00-04:00"},
		{"30 1 * * *", "2027-11-01T01:30:00-04:00", "2027-11-07T01:45:00-05:00", "2027-11-07T01:30:00-04:00"},
	} {
		times, err := schedule.Rule{Cron: test.cron, Timezone: newYork}.Times()
		require.NoError(t, err)
		latest := times.Latest(instant(t, test.first), instant(t, test.now), 3)
		assert.Equal(t, test.want, latest[len(latest)-1].Format(time.RFC3339))
		assert.Len(t, latest, len(times.Between(instant(t, test.first), instant(t, test.now), 3)))
	}
}

func TestBadExpressionsAreRefused(t *testing.T) {
	t.Parallel()
	for expression, why := range map[string]string{
		"":                      "not a cron expression",
		"0 9 * *":               "not a cron expression",
		"60 * * * *":            "above maximum",
		"0 0 * * 17":            "above maximum",
		"*/0 * * * *":           "not a cron expression",
		", * * * * *":           "a field is empty",
		"*/90 * * * *":          "the step in */90 is longer than its field",
		"0 0 */36 * * *":        "the step in */36 is longer than its field",
		"0 0 30 2 *":            "never fires",
		"@every 5m":             "is an interval",
		"CRON_TZ=UTC 0 9 * * *": "put the zone in timezone",
		"TZ=UTC":                "put the zone in timezone",
	} {
		require.ErrorContains(t, new(schedule.Cron).UnmarshalText([]byte(expression)), why, expression)
	}
	_, err := schedule.Rule{Cron: "@daily", Timezone: "Mars"}.Times()
	require.ErrorContains(t, err, "not a time zone")
}
