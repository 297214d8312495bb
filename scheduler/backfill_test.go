package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/prune"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestABackfillRefusesPrunedTimesWithoutForce(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, dateMarker("s", `schedule: {cron: "@daily", timezone: UTC}`))
	backfill := func(status int, from, to string, flags ...string) string {
		return s.Run(status, append([]string{"backfill", "task/s", "--from", from, "--to", to}, flags...)...).Stderr
	}
	backfill(0, "2026-03-05", "2026-03-07")
	_, err := (&prune.Pruner{DB: s.DB}).Once(t.Context(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	s.Marks()

	const pruned = "from 2026-03-05T00:00:00Z to 2026-03-06T00:00:00Z has been pruned"
	assert.Contains(t, backfill(1, "2026-03-04", "2026-03-08"), pruned)
	assert.Contains(t, backfill(1, "2026-03-04", "2026-03-08", "--dry-run"), pruned)
	assert.Empty(t, s.Marks())
	backfill(0, "2026-03-04", "2026-03-04")
	backfill(0, "2026-03-07", "2026-03-08")
	backfill(0, "2026-03-05", "2026-03-05", "--force")
	assert.Equal(t, []string{"2026-03-04", "2026-03-08", "2026-03-05"}, s.Marks())

	s.Exec(`update sluice.resource set create_datetime = '2026-02-01'`)
	s.Upgrade()
	assert.Contains(t, backfill(1, "2026-03-06", "2026-03-06"), "has been pruned", "also where it was pruned before the upgrade")
}

func TestAnUpgradeCountsAsPrunedOnlyWhatPruningMayHaveReached(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	const daily = `schedule: {cron: "@daily", timezone: UTC}`
	s.Apply(0, marker("old", daily), marker("young", daily))
	s.Run(0, "backfill", "marker/old", "--from", "2025-06-01", "--to", "2025-06-04")
	s.Run(0, "run", "marker/young")
	// The old marker's backfill has been pruned, and it has two runs left from before the young marker was created.
	s.Exec(`
		delete from sluice.firing;
		delete from sluice.run where fire_datetime < '2025-06-03Z';
		update sluice.audit_log set create_datetime = '2025-12-02Z';
		update sluice.run set create_datetime = '2026-01-10Z', end_datetime = '2026-01-10Z' where resource = 'marker/old';
		update sluice.resource set create_datetime = case name when 'old' then '2025-12-01Z'::timestamptz else '2026-02-01Z' end`)
	s.Upgrade()
	s.Run(0, "backfill", "marker/young", "--from", "2026-03-06", "--to", "2026-03-06")
	for _, day := range []string{"2025-12-24", "2025-06-01"} {
		assert.Contains(t, s.Run(1, "backfill", "marker/old", "--from", day, "--to", day).Stderr, "has been pruned")
	}
}
