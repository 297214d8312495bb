package resource_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
)

func TestEachChangeIsAVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, step := range [][2]string{
		{pumpWith("Main", "rate: 1, note: a"), "created 1"},
		{pumpWith("MAIN", "note: 'a', quiet: false, rate: 1"), "unchanged 1"},
		{pumpWith("main", "rate: 2"), "updated 2"},
		{"folder: f\n" + pumpWith("main", "rate: 2"), "updated 3"},
		{"description: d\n" + pumpWith("main", "rate: 2"), "updated 4"},
	} {
		assert.Equal(t, []string{"pump/Main " + step[1]}, f.apply(t, step[0]))
	}
	assert.Equal(t, []string{"1 ada 1 ", "2 ada 2 ", "3 ada 2 f", "4 ada 2 d"}, testbed.Value[[]string](t, f.db,
		`select concat_ws(' ', version, actor, spec ->> 'rate', folder || description) from sluice.resource_version order by version`))
	assert.Equal(t, []string{"saved Main 1", "saved Main 2", "saved Main 3", "saved Main 4"}, f.mirror(t))
	assert.Len(t, f.audit(t), 4)
}

func TestApplyIsAllOrNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, pumpWith("old", "rate: 1"))
	good := file(pumpWith("old", `rate: 2, schedule: {cron: "@daily"}`) + pumpWith("new", ""))
	for why, bad := range map[string]string{
		"not YAML":         "{",
		"unknown field":    pumpWith("bad", "x: 1"),
		"there is no Tank": pumpWith("bad", "tank: t"),
		"is also at line":  pumpWith("NEW", ""),
		"pump/bad: jammed": pumpWith("bad", "note: jam"),
		"the admin role":   tankNamed("t"),
	} {
		changes, err := f.Apply(t.Context(), operator, good, file(bad))
		require.ErrorContains(t, err, why)
		assert.Empty(t, changes, why)
	}
	assert.Equal(t, "(1,1,0)", testbed.Value[string](t, f.db,
		`select ((select sum(version) from sluice.resource), (select count(*) from sluice.resource_version), (select count(*) from sluice.schedule))::text`))
	assert.Equal(t, []string{"saved old 1"}, f.mirror(t))
	assert.Equal(t, []string{"ada resource.apply pump/old"}, f.audit(t))
}

func TestAppliesAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var group errgroup.Group
	for i := range 8 {
		names := []string{"a", "b"}
		spec := fmt.Sprint("rate: ", i)
		group.Go(func() error {
			_, err := f.Apply(t.Context(), admin, file(pumpWith(names[i%2], spec)+pumpWith(names[1-i%2], spec)))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Equal(t, 8, f.get(t, "pump/a").Version)
	assert.Equal(t, f.get(t, "pump/a").Spec, f.get(t, "pump/b").Spec)
}

func TestNamesAreInAnyLetterCase(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, "kind: PUMP\nname: Été\nspec: {tank: NORTH}\n---\n"+tankNamed("North")+pumpWith("a", "tank: north"))
	assert.Equal(t, "pump/Été", f.get(t, "Pumps/éTÉ").Ref())
	spec, err := resource.Load[pump](t.Context(), f.db, "Pump", "ÉTÉ")
	require.NoError(t, err)
	assert.Equal(t, "NORTH", spec.Tank)
	listed, err := f.List(t.Context(), viewer, resource.Filter{Kind: "PUMPS"})
	require.NoError(t, err)
	require.Len(t, listed, 2)
	assert.Equal(t, []string{"a", "Été"}, []string{listed[0].Name, listed[1].Name})

	for ref, kind := range map[string]fault.Kind{"pump/b": fault.NotFound, "pump/\xff\x00": fault.NotFound, "pipe/a": fault.Invalid, "a": fault.Usage} {
		_, err := f.Get(t.Context(), viewer, ref)
		assert.Equal(t, kind, fault.KindOf(err), "%q: %v", ref, err)
	}
}

func TestRoles(t *testing.T) {
	t.Parallel()
	f, ctx, nobody := newFixture(t), t.Context(), access.Actor{Name: "nn"}
	f.apply(t, tankNamed("t")+pumpWith("p", ""))
	errOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"a viewer applies":                  errOf(f.Apply(ctx, viewer, file(pumpWith("q", "")))),
		"a viewer has a spec checked":       errOf(f.Apply(ctx, viewer, file(pumpWith("q", "tank: u")))),
		"a viewer deletes":                  errOf(f.Delete(ctx, viewer, "pump/p")),
		"a viewer runs":                     errOf(f.Run(ctx, viewer, "pump/p", resource.RunOptions{})),
		"an operator applies what is there": errOf(f.Apply(ctx, operator, file(tankNamed("t")))),
		"an operator deletes":               errOf(f.Delete(ctx, operator, "pump/p", "tank/t")),
		"nobody gets":                       errOf(f.Get(ctx, nobody, "pump/p")),
		"nobody lists":                      errOf(f.List(ctx, nobody, resource.Filter{})),
		"nobody asks what is there":         errOf(f.Delete(ctx, nobody, "pump/q")),
	} {
		assert.Equal(t, fault.Forbidden, fault.KindOf(err), "%s: %v", name, err)
	}
	require.NoError(t, errOf(f.Apply(ctx, operator, file(pumpWith("p", "tank: t")))))
	require.NoError(t, errOf(f.Delete(ctx, operator, "pump/p")))
	assert.Equal(t, []string{
		"ada resource.apply tank/t", "ada resource.apply pump/p", "otto resource.apply pump/p", "otto resource.delete pump/p",
	}, f.audit(t))
}
