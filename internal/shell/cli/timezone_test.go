package cli_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// unstartedSite has a database that no process has opened.
func unstartedSite(t *testing.T) *testbed.Site {
	url := testbed.EmptyDatabaseURL(t)
	site := testbed.BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+testbed.RedisServer(t).URL())
	site.DB = testbed.Open(t, url)
	return site
}

func TestTheFirstStartSettlesTheZone(t *testing.T) {
	t.Parallel()
	site := unstartedSite(t)
	assert.Contains(t, site.With("TZ=Nowhere").Run(2, "timezone").Stderr, "name the installation's zone in SLUICE_TIMEZONE")
	assert.Equal(t, "America/New_York\n", site.With("TZ=America/New_York").Run(0, "timezone").Stdout)
	elsewhere := site.With("TZ=Asia/Tokyo", "SLUICE_TIMEZONE=Europe/Oslo").Run(0, "timezone")
	assert.Equal(t, "America/New_York\n", elsewhere.Stdout)
	assert.Contains(t, elsewhere.Stderr, "use Europe/Oslo instead")

	assert.Contains(t, site.Run(2, "timezone", "Mars/Olympus").Stderr, "is not a time zone")
	site.Run(0, "timezone", "Europe/Berlin")
	assert.Equal(t, "Europe/Berlin\n", site.Run(0, "timezone").Stdout)
	assert.Contains(t, site.Run(0, "audit").Stdout, "it was America/New_York")

	named := unstartedSite(t)
	named.With("TZ=Asia/Tokyo", "SLUICE_TIMEZONE=Europe/Oslo").Run(0, "get")
	assert.Equal(t, "Europe/Oslo\n", named.Run(0, "timezone").Stdout)
}

func TestApplyingAnUnchangedFileNeverMovesASchedule(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	daily := func(name, more string) string {
		return `{kind: Task, name: ` + name + `, spec: {type: say, schedule: {cron: "0 9 * * *"` + more + `}}}`
	}
	first := func(name string) string {
		return testbed.JSON[[]string](t, site.Run(0, "next", "task/"+name, "--from", "2037-01-04", "--count", "1", "--json"))[0]
	}
	site.Run(0, "timezone", "Europe/Berlin")
	site.Apply(0, daily("a", ""))
	require.Equal(t, "2037-01-04T09:00:00+01:00", first("a"))

	tokyo := site.With("SLUICE_TIMEZONE=Asia/Tokyo")
	assert.Contains(t, tokyo.Apply(0, daily("a", ""), daily("b", "")).Stdout, "unchanged")
	assert.Equal(t, "2037-01-04T09:00:00+01:00", first("a"))
	assert.Equal(t, "2037-01-04T09:00:00+09:00", first("b"), "a new schedule is in the zone of the process")

	assert.Regexp(t, `task/a +Europe/Berlin`, site.Run(0, "timezone", "UTC").Stderr)
	site.Apply(0, site.Run(0, "get", "task/a", "--json").Stdout)
	site.Apply(0, daily("a", ""))
	assert.Equal(t, "2037-01-04T09:00:00+01:00", first("a"))

	site.Apply(0, daily("a", ", timezone: America/New_York"))
	assert.Equal(t, "2037-01-04T09:00:00-05:00", first("a"))
	site.Apply(0, daily("a", ""))
	assert.Equal(t, "2037-01-04T09:00:00Z", first("a"), "a zone that is taken out of the file gives way to the installation's")
}

func TestAShownTimeNamesItsZoneAndCanBeTypedBack(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t).With("TZ=America/New_York")
	site.Run(0, "timezone", "Europe/Berlin")
	testbed.Exec(t, site.DB, `update sluice.audit_log set create_datetime = '2025-10-26 01:30:00Z'`) // in the hour that the clocks repeat
	for name, want := range map[string]string{"Europe/Berlin": "02:30:00 CET", "UTC": "01:30:00 UTC", "Asia/Dubai": "05:30:00 +04"} {
		in := site.With("SLUICE_TIMEZONE=" + name)
		shown := regexp.MustCompile(`2025-10-26 \S+ \S+`).FindString(in.Run(0, "audit").Stdout)
		require.Equal(t, "2025-10-26 "+want, shown)
		assert.Contains(t, in.Run(0, "audit", "--since", shown).Stdout, "timezone.set", name)
		assert.Empty(t, in.Run(0, "audit", "--until", shown).Stdout, name)
		assert.Empty(t, in.Run(0, "audit", "--since", "2025-10-26 "+want[:4]+"1"+want[5:]).Stdout, name)
	}
	assert.Empty(t, site.Run(0, "audit", "--since", "2025-10-26 03:00").Stdout)
	assert.NotEmpty(t, site.Run(0, "audit", "--since", "2025-10-26 02:00").Stdout)
	assert.NotEmpty(t, site.Run(0, "audit", "--since", "2025-10-26", "--until", "2025-10-26").Stdout, "a day alone is that whole day")
	assert.Contains(t, site.Run(2, "audit", "--since", "2025-10-26 02:00:00 PST").Stderr, "is not a time in Europe/Berlin")
}
