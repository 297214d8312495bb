package overview_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var viewer = access.Actor{Name: "ada", Role: access.Viewer}

func newService(t *testing.T) (*overview.Service, *bun.DB) {
	db, redis := testbed.DB(t), testbed.Redis(t)
	e := engine.New(engine.Config{DB: db, Redis: redis, Log: testbed.Logger(t), Metrics: prometheus.NewRegistry()})
	return &overview.Service{DB: db, Redis: redis, Runs: &runs.Service{DB: db, Engine: e}}, db
}

func TestFailingTasksAreThoseThatNoRunAccountsFor(t *testing.T) {
	t.Parallel()
	s, db := newService(t)
	testbed.Exec(t, db, `
		insert into sluice.task (id, type, status, outcome, run_id, retried_as, create_datetime) values
			('will retry', 'sync', 'ERROR', null, 'run', null, now()),
			('failed', 'mail', 'FINISHED_BUT_ERROR', 'failed', null, null, now() - interval '1 hour'),
			('failed before', 'mail', 'FINISHED_BUT_ERROR', 'failed', null, null, now() - interval '2 hours'),
			('done since', 'mail', 'FINISHED', 'ok', null, null, now()),
			('retried', 'a', 'FINISHED_BUT_ERROR', 'failed', null, 'copy', now()),
			('in a run', 'b', 'FINISHED_BUT_ERROR', 'failed', 'run', null, now()),
			('long ago', 'c', 'FINISHED_BUT_ERROR', 'failed', null, null, now() - interval '8 days')`)
	o, err := s.Overview(t.Context(), viewer)
	require.NoError(t, err)
	var ids []string
	for _, task := range o.Failing {
		ids = append(ids, task.ID)
	}
	assert.Equal(t, []string{"will retry", "failed"}, ids)
}

func TestActivityShowsABurstThatIsShorterThanAStep(t *testing.T) {
	t.Parallel()
	s, db := newService(t)
	testbed.Exec(t, db, `
		insert into sluice.task (id, type, status, outcome, attempts, create_datetime, due_datetime, update_datetime)
		select id, 't', status, outcome, 1, hour, hour + due * interval '1 min', hour + ended * interval '1 min'
		from (select date_trunc('hour', now() - interval '5 hours', 'UTC') as hour) start, (values
			('a', 'FINISHED', 'ok', 1, 3), ('b', 'FINISHED_BUT_ERROR', 'partial', 1, 4), ('c', 'FINISHED_BUT_ERROR', 'failed', 2, 4),
			('cancelled', 'CANCEL', null, 2, 5), ('after the burst', 'FINISHED', 'ok', 10, 11),
			('waiting', 'READY', null, 20, 20), ('not due', 'ERROR', null, 1000, 1)) tasks (id, status, outcome, due, ended)`)
	steps, err := s.Activity(t.Context(), viewer, "24h")
	require.NoError(t, err)

	began := 0
	for steps[began] == (overview.Step{From: steps[began].From}) {
		began++
	}
	assert.Equal(t, overview.Step{From: steps[began].From, OK: 2, Partial: 1, Failed: 1, Backlog: 1, Peak: 4}, steps[began])
	for _, step := range steps[began+1:] {
		assert.Equal(t, overview.Step{From: step.From, Backlog: 1, Peak: 1}, step)
	}
}
