package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/prune"
)

func TestABackfillRefusesPrunedTimesWithoutForce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, document("Script", "s", `sql: "insert into mark (what) values (${run:date})", schedule: {cron: "@daily", timezone: UTC}`))
	backfill := func(status int, from, to string, flags ...string) string {
		return s.Run(status, append([]string{"backfill", "script/s", "--from", from, "--to", to}, flags...)...).Stderr
	}
	backfill(0, "2026-03-05", "2026-03-07")
	_, err := (&prune.Pruner{DB: s.DB}).Once(t.Context(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	s.marks()

	const pruned = "from 2026-03-05T00:00:00Z to 2026-03-06T00:00:00Z has been pruned"
	assert.Contains(t, backfill(1, "2026-03-04", "2026-03-08"), pruned)
	assert.Contains(t, backfill(1, "2026-03-04", "2026-03-08", "--dry-run"), pruned)
	assert.Empty(t, s.marks())
	backfill(0, "2026-03-04", "2026-03-04")
	backfill(0, "2026-03-07", "2026-03-08")
	backfill(0, "2026-03-05", "2026-03-05", "--force")
	assert.Equal(t, []string{"2026-03-04", "2026-03-08", "2026-03-05"}, s.marks())

	s.exec(`update resource set create_datetime = '2026-02-01'`)
	s.upgrade()
	assert.Contains(t, backfill(1, "2026-03-06", "2026-03-06"), "has been pruned", "also where it was pruned before the upgrade")
}
