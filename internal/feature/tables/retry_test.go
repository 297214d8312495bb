package tables_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/sample"
)

func TestARetryOfACorrectedPlanReadsTheSameDays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one", "|keyless"), day2: jobZip(t, "b|two")})
	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`, policy: {maxRejected: 0}}`))
	refused := s.runPlan(resource.RunOptions{To: "2025-03-01"})
	require.Equal(t, archive.Refused, s.file(day1).State)

	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`}`))
	s.await((&runs.Service{DB: s.db, Engine: s.engine, Resources: s.store}).RetryRun(t.Context(), admin, refused.ID))
	assert.Equal(t, []string{"a|one"}, s.jobs())
}

func TestARetryOfAForcedPlanBringsNoRetractedFileBack(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"", ", pageSize: 7"} {
		s := newSite(t)
		service := &runs.Service{DB: s.db, Engine: s.engine, Resources: s.store}
		s.write(sample.Repository{day1: jobZip(t, "a|one"), day2: jobZip(t, "b|two")})
		require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`}`))
		s.runPlan(resource.RunOptions{})
		forced, err := s.store.Run(t.Context(), admin, "plan/alpha", resource.RunOptions{Force: true})
		require.NoError(t, err)
		_, err = service.CancelRun(t.Context(), admin, forced.ID)
		require.NoError(t, err)
		s.await(s.archives.Retract(t.Context(), admin, alpha.URI(day1)))

		require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+change+`}`))
		s.await(service.RetryRun(t.Context(), admin, forced.ID))
		assert.Equal(t, []string{"b|two"}, s.jobs())
	}
}
