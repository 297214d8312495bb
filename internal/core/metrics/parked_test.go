package metrics_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/testbed"
)

func TestParkedTasksAreBacklog(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	testbed.Exec(t, db, `
		insert into sluice.task (id, type, status, parked_for, due_datetime, update_datetime) values
			('parked', 't', 'READY', 'api', null, now() - interval '1 hour'), ('woken', 't', 'READY', 'api', now(), now()),
			('cancelled', 't', 'CANCEL', 'api', null, now() - interval '1 day')`)
	m := metrics.New(testbed.Redis(t))
	metrics.CollectGauges(m, db, testbed.Logger(t), nil)

	assert.Equal(t, map[string]float64{`{queue="default"}`: 2}, gather(t, m, "sluice_backlog_tasks"))
	assert.InDeltaMapValues(t, map[string]float64{`{queue="default"}`: 3600}, gather(t, m, "sluice_backlog_age_seconds"), testbed.Patience.Seconds())
}
