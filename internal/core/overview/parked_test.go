package overview_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestActivityCountsParkedTasksAsBacklog(t *testing.T) {
	t.Parallel()
	s, db := newService(t)
	testbed.Exec(t, db, `
		insert into sluice.task (id, type, attempts, parked_for, due_datetime, create_datetime) values
			('parked', 't', 1, 'api', null, now() - interval '5 hours'), ('in a queued run', 't', 0, null, null, now() - interval '5 hours')`)
	steps, err := s.Activity(t.Context(), viewer, "24h")
	require.NoError(t, err)
	assert.Equal(t, 1, steps[len(steps)-1].Backlog)
}
