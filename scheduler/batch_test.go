package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/scheduler/firing"
)

func TestManyFiringsShareTransactionsAndOneThatFailsOrWaitsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	var file strings.Builder
	for i := range 40 {
		name := map[int]string{7: "broken", 21: "waiting"}[i]
		if name == "" {
			name = fmt.Sprint("j", i)
		}
		fmt.Fprintf(&file, "- {kind: Job, name: %s, spec: {schedule: {%s}}}\n", name, daily)
	}
	_, err := b.Resources.Apply(t.Context(), admin, resource.File{Name: "jobs", Content: []byte(file.String())})
	require.NoError(t, err)
	testbed.Exec(t, b.db, `update sluice.schedule set next_datetime = ?`, day(1))
	// A firing refers to its resource's row, and so waits for this lock.
	blocker, err := b.db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `set local idle_in_transaction_session_timeout = 0; select from sluice.resource where name = 'waiting' for update`)

	fired := make(chan error, 1)
	go func() {
		started, err := b.FireDue(t.Context(), firing.Uptime{Since: day(1), Now: day(1)})
		assert.Len(t, started, 39)
		fired <- err
	}()
	testbed.UntilSQL(t, b.db, `select count(*) = 38 from sluice.run`)
	require.NoError(t, blocker.Rollback())
	require.ErrorContains(t, testbed.Receive(t, fired), "start job/broken: no luck")

	assert.Equal(t, 39, testbed.Value[int](t, b.db, `select count(*) from sluice.firing join sluice.run on run.id = run_id`))
	assert.Equal(t, 39, testbed.Value[int](t, b.db, `select count(*) from sluice.schedule where next_datetime = ?`, day(2)))
	assert.Less(t, testbed.Value[int](t, b.db, `select count(distinct xmin::text) from sluice.firing`), 39)
}
