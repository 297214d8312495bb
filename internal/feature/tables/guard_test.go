package tables_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/plan"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/models"
)

func TestRetryOfAnOldSyncBringsNoOldBytesBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	service := &runs.Service{DB: s.db, Engine: s.engine, Resources: s.store}
	s.write(sample.Repository{day1: jobZip(t, "a|old")})
	old, err := s.plans.Sync(t.Context(), admin, s.args())
	require.NoError(t, err)
	_, err = service.CancelRun(t.Context(), admin, old.ID)
	require.NoError(t, err)
	s.write(sample.Repository{day1: jobZip(t, "a|new")})
	s.sync()

	assert.Equal(t, models.RunFailed, s.await(service.RetryRun(t.Context(), admin, old.ID)).Status)
	assert.Equal(t, []string{"a|new"}, s.jobs())
}

func TestAFolderDoesNotReplaceAnotherOfTheSameName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	folder := func(content []byte) plan.Args {
		dir := filepath.Join(t.TempDir(), "data")
		require.NoError(t, sample.Repository{day1: content}.Write(dir))
		return s.args(func(a *plan.Args) { a.Source.Location, a.Origin = dir, "" })
	}
	s.await(s.plans.Sync(t.Context(), admin, folder(jobZip(t, "a|mine"))))
	_, err := s.plans.Sync(t.Context(), admin, folder(jobZip(t, "b|theirs")))
	require.ErrorContains(t, err, "give --as with an origin of its own")
	assert.Equal(t, []string{"a|mine"}, s.jobs())
}

func TestAnotherZoneHasFilesReadAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one||2025-03-01 09:00:00")})
	s.sync()
	s.sync(func(a *plan.Args) { a.Timezone = "UTC" })
	assert.Equal(t, []string{"09"}, s.lines(`select to_char(publish_datetime at time zone 'UTC', 'HH24') from job`))
}

func TestDryRunOfAPlanReadsNothingAndWaitsForNoOtherRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one")})
	require.NoError(t, s.apply(`{source: .}`))
	_, err := s.store.Run(t.Context(), admin, "plan/alpha", resource.RunOptions{}) // which nothing works on
	require.NoError(t, err)
	dry, err := s.store.Run(t.Context(), admin, "plan/alpha", resource.RunOptions{DryRun: true})
	require.NoError(t, err)
	require.Equal(t, models.RunRunning, dry.Status)
	assert.EqualValues(t, 1, s.await(dry, nil).Counters["would_read"])
	assert.Empty(t, s.lines(`select uri from sluice.archive`))
}
