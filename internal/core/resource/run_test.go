package resource_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func TestARunKeepsItsVersionAndPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, pumpWith("P", "rate: 1, policy: {timeout: 2m, priority: -1, retry: {max: 0}}"))
	first, err := f.Run(t.Context(), operator, "pump/p", resource.RunOptions{})
	require.NoError(t, err)
	assert.Contains(t, f.audit(t), "otto run.start "+first.ID)
	f.apply(t, pumpWith("p", "rate: 2, policy: {timeout: 1s, retry: {delay: 3s}}"))
	_, err = f.Run(t.Context(), admin, "pump/p", resource.RunOptions{})
	require.NoError(t, err)

	assert.Equal(t, []string{"pump/P 1 otto manual 1 120000 -1 0", fmt.Sprint("pump/P 2 ada manual 2 1000 0 ", engine.DefaultRetries)},
		testbed.Value[[]string](t, f.db, `
			select concat_ws(' ', run.resource, resource_version, actor, trigger, args, timeout_ms, priority, max_retries)
			from sluice.run join sluice.task on run_id = run.id order by resource_version`))
}

func TestOnlyARunnableKindRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(t, tankNamed("t"))
	_, err := f.Run(t.Context(), admin, "tank/t", resource.RunOptions{})
	requireFault(t, err, fault.Invalid, "tank/t is not something that runs")
}

func TestTheScheduleFollowsTheResource(t *testing.T) {
	t.Parallel()
	const nine = `schedule: {cron: "0 9 * * *", timezone: Asia/Shanghai}`
	f := newFixture(t)
	due := func() []int64 {
		return testbed.Value[[]int64](t, f.db, `select extract(epoch from next_datetime)::int8 from sluice.schedule`)
	}
	changes, err := f.Apply(t.Context(), admin, file(pumpWith("p", nine)))
	require.NoError(t, err)
	next := changes[0].Next
	assert.Equal(t, "09:00+08", next[0].Format("15:04Z07"))
	assert.Equal(t, []time.Time{next[0], next[0].AddDate(0, 0, 1), next[0].AddDate(0, 0, 2)}, next)
	assert.Equal(t, []int64{next[0].Unix()}, due())

	testbed.Exec(t, f.db, `update sluice.schedule set next_datetime = to_timestamp(5)`)
	f.apply(t, pumpWith("p", nine+", rate: 1"))
	assert.Equal(t, []int64{5}, due(), "an overdue firing outlives a change to something else")
	changes, err = f.Apply(t.Context(), admin, file(pumpWith("p", `schedule: {cron: "@daily"}`)))
	require.NoError(t, err)
	assert.Equal(t, []int64{changes[0].Next[0].Unix()}, due())

	f.apply(t, pumpWith("p", ""))
	assert.Empty(t, due())
	f.apply(t, pumpWith("p", nine))
	f.delete(t, "pump/p")
	assert.Empty(t, due())
}

func TestRejectable(t *testing.T) {
	t.Parallel()
	assert.Equal(t, 1000, resource.Policy{}.Rejectable())
	assert.Zero(t, resource.Policy{MaxRejected: new(0)}.Rejectable())
}
