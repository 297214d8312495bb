package resource_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

func TestADeletedResourceComesBackWithItsHistory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, pumpWith("Main", "rate: 1"))
	id := f.get(t, "pump/main").ID
	assert.Equal(t, []string{"pump/Main deleted 1"}, f.delete(t, "PUMP/MAIN", "pump/main"))

	_, err := f.Get(t.Context(), viewer, "pump/main")
	requireFault(t, err, fault.NotFound, "there is no pump/main")
	listed, err := f.List(t.Context(), viewer, resource.Filter{})
	require.NoError(t, err)
	assert.Empty(t, listed)

	assert.Equal(t, []string{"pump/Main created 2"}, f.apply(t, pumpWith("main", "rate: 1")))
	assert.Equal(t, id, f.get(t, "pump/main").ID)
	assert.Equal(t, []int{1, 2}, testbed.Value[[]int](t, f.db, `select version from sluice.resource_version order by 1`))
	assert.Equal(t, []string{"saved Main 1", "deleted Main", "saved Main 2"}, f.mirror(t))
}

func TestWhatIsReferredToStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, tankNamed("North")+pumpWith("a", "tank: NORTH")+pumpWith("b", "tank: north")+pumpWith("c", "tank: north"))

	changes, err := f.Delete(t.Context(), admin, "pump/a", "tank/north")
	requireFault(t, err, fault.Conflict, "tank/North is used by pump/b, pump/c")
	assert.Empty(t, changes)
	_, err = f.Delete(t.Context(), admin, "pump/a", "pump/z")
	requireFault(t, err, fault.NotFound, "there is no pump/z")

	f.apply(t, pumpWith("b", ""))
	f.delete(t, "pump/c")
	assert.Equal(t, []string{"tank/North deleted 1", "pump/a deleted 1"}, f.delete(t, "tank/north", "pump/a"))
	assert.ErrorContains(t, f.problems(t, pumpWith("a", "tank: north")), `there is no Tank named "north"`)
}

func TestADeleteThatAsksWaitsForItsAnswerAndTellsWhatWasLeft(t *testing.T) {
	t.Parallel()
	leaky := tanks
	leaky.Gone = func(context.Context, *models.Resource) error { return errors.New("it was not drained") }
	f := newFixture(t, leaky)
	f.Breaks = func(context.Context, access.Actor, []string) ([][]string, error) {
		return [][]string{{"pump/below"}}, nil
	}
	f.apply(t, tankNamed("North"))

	_, _, err := f.DeleteOrAsk(t.Context(), operator, "tank/north", false)
	requireFault(t, err, fault.Forbidden, "admin")
	downstream, _, err := f.DeleteOrAsk(t.Context(), admin, "Tank/North", false)
	require.NoError(t, err)
	assert.Equal(t, []string{"pump/below"}, downstream)
	f.get(t, "tank/north")

	downstream, warnings, err := f.DeleteOrAsk(t.Context(), admin, "tank/north", true)
	require.NoError(t, err)
	assert.Empty(t, downstream)
	assert.Equal(t, []string{"it was not drained"}, warnings)
}
