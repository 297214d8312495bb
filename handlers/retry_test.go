package handlers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/resource"
	"github.com/sluice/sluice/internal/sample"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/models"
)

func TestARetryOfACorrectedPlanReadsTheSameDays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(sample.Repository{day1: jobZip(t, "a|one", "|keyless"), day2: jobZip(t, "b|two")})
	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`, policy: {maxRejected: 0}}`))
	refused := s.runPlan(resource.RunOptions{To: "2025-03-01"})
	require.Equal(t, models.Refused, s.file(day1).State)

	require.NoError(t, s.apply(`{source: ., as: `+string(alpha)+`}`))
	s.await((&work.Service{Engine: s.engine, Resources: s.store}).RetryRun(t.Context(), admin, refused.ID))
	assert.Equal(t, []string{"a|one"}, s.jobs())
}
