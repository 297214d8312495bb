package resource_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestRestoringAVersionNeitherPausesNorResumes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	restoredIsPaused := func(version int) bool {
		changes, err := f.Restore(t.Context(), operator, "pump/p", version)
		require.NoError(t, err)
		assert.Equal(t, changes[0].Paused, testbed.Value[bool](t, f.db, `select rule -> 'paused' is not null from sluice.schedule`))
		return changes[0].Paused
	}
	f.apply(t, pumpWith("p", "rate: 1, schedule: {every: 1h, paused: true}"))
	f.apply(t, pumpWith("p", "rate: 2, schedule: {every: 1h}"))
	assert.False(t, restoredIsPaused(1))
	assert.Contains(t, string(f.get(t, "pump/p").Spec), `"rate":1`)

	f.apply(t, pumpWith("p", "rate: 3, schedule: {every: 1h, paused: true}"))
	assert.True(t, restoredIsPaused(2))
	f.delete(t, "pump/p")
	assert.True(t, restoredIsPaused(2), "it was paused when it was deleted")

	f.apply(t, pumpWith("p", "rate: 4"))
	assert.True(t, restoredIsPaused(1), "with no schedule to follow, a version keeps its own pause")
}
