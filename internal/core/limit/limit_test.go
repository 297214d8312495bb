package limit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func TestKindLimit(t *testing.T) {
	t.Parallel()
	l, _ := newLimiter(t)
	e := engine.New(engine.Config{DB: l.DB, Redis: l.Redis, Log: testbed.Logger(t)})
	store := resource.NewStore(resource.Config{DB: l.DB, Engine: e}, Kind())
	apply := func(spec string) error {
		_, err := store.Apply(t.Context(), access.Actor{Name: "ada", Role: access.Admin},
			resource.File{Name: "limit.yaml", Content: []byte("kind: Limit\nname: Api\nspec: " + spec)})
		return err
	}
	for spec, want := range map[string]string{
		"{per: 1m}":                 "spec.calls: it must be from 1 to",
		"{calls: 1000001, per: 1m}": "spec.calls: it must be from 1 to",
		"{calls: 1}":                "spec.per: it needs a length of time",
		"{calls: 1, per: 5us}":      "spec.per: it needs a length of time",
	} {
		require.ErrorContains(t, apply(spec), want)
	}
	_, err := l.Open(t.Context(), "api")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))

	require.NoError(t, apply("{calls: 1, per: 1h}"))
	open := func(name string) *Gate {
		g, err := l.Open(t.Context(), name)
		require.NoError(t, err)
		return g
	}
	call(t, open("api"))
	assert.Greater(t, snooze(t, open("API")), 55*time.Minute, "each spelling is the same limit")

	require.NoError(t, apply("{calls: 2, per: 1h}"))
	call(t, open("api"))
	assert.Greater(t, snooze(t, open("api")), 55*time.Minute, "a raised limit still counts the earlier call")
}
