package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/core/metrics"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

func gather(t *testing.T, m *prometheus.Registry, prefix string) map[string]float64 {
	response := httptest.NewRecorder()
	promhttp.HandlerFor(m, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, response.Code, response.Body)
	return parse(t, response.Body.String(), prefix)
}

func TestBacklogIsWhatIsDue(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	testbed.Exec(t, db, `
		insert into sluice.process (id, role, queues, lease_datetime) values ('w', 'worker', '{default, idle}', now() + '1 hour');
		insert into sluice.task (id, type, status, due_datetime, dispatch_datetime) values
			('ready', 't', 'READY', now() - interval '1 hour', null), ('sent', 't', 'READY', now(), now()), ('retried', 't', 'ERROR', now(), null),
			('later', 't', 'READY', now() + '1 hour', null), ('in a lane', 't', 'READY', null, null),
			('running', 't', 'RUNNING', now() - interval '1 day', now()), ('done', 't', 'FINISHED', now() - interval '1 day', now())`)
	m := metrics.New(testbed.Redis(t))
	metrics.CollectGauges(m, db, testbed.Logger(t), nil)

	assert.Equal(t, map[string]float64{`{queue="default"}`: 3, `{queue="idle"}`: 0}, gather(t, m, "sluice_backlog_tasks"))
	assert.InDeltaMapValues(t, map[string]float64{`{queue="default"}`: 3600, `{queue="idle"}`: 0},
		gather(t, m, "sluice_backlog_age_seconds"), testbed.Patience.Seconds())
}

// Types, queues and hosts are what a caller can make up without making a resource.
func TestMadeUpNamesShareALabel(t *testing.T) {
	t.Parallel()
	const names = 3
	db, client := testbed.DB(t), testbed.Redis(t)
	m := metrics.New(client)
	metrics.CollectGauges(m, db, testbed.Logger(t), nil)
	e := engine.New(engine.Config{DB: db, Redis: client, Log: testbed.Logger(t), Metrics: m})
	limiter := &limit.Limiter{DB: db, Redis: client, Waited: limit.CountWaits(m)}
	for i := range names {
		name := fmt.Sprint("made-up-", i)
		require.NoError(t, e.InTx(t.Context(), func(ctx context.Context, tx *engine.Tx) error {
			request := engine.RunRequest{Resource: name, Tasks: []worker.Request{{Type: name}}}
			cancelled, err := tx.StartRun(ctx, request)
			if err != nil {
				return err
			}
			_, err = tx.StartRun(ctx, request)
			_, cancelErr := tx.CancelRun(ctx, cancelled.ID)
			return errors.Join(err, cancelErr)
		}))
		gate := limiter.OpenHost(name)
		gate.Pause(t.Context(), time.Hour)
		_, err := gate.Acquire(t.Context(), time.Second)
		require.Error(t, err)
	}
	testbed.Exec(t, db, `update sluice.run set status = 'succeeded', end_datetime = now()`)

	series := gather(t, m, "sluice_")
	for name := range series {
		assert.NotContains(t, name, "made-up")
	}
	for name, want := range map[string]float64{
		`backlog_tasks{queue="(no worker)"}`:              names,
		`tasks_total{outcome="cancelled",type="(other)"}`: names,
		`limit_waits_total{limit="(hosts)"}`:              names,
	} {
		assert.InDelta(t, want, series[name], 0, name)
	}
	assert.InEpsilon(t, names*time.Hour.Seconds(), series[`limit_wait_seconds_total{limit="(hosts)"}`], 0.1)
}

func TestCallsAreCountedByResult(t *testing.T) {
	t.Parallel()
	m := metrics.New(testbed.Redis(t))
	calls := action.NewMetrics(m)
	for _, err := range []error{nil, nil, errors.New("refused"), fmt.Errorf("post: %w", context.DeadlineExceeded), worker.Snooze(time.Second)} {
		calls.Called("http", time.Millisecond, err)
	}
	assert.Equal(t, map[string]float64{`"ok"}`: 2, `"failed"}`: 1, `"timeout"}`: 1, `"paused"}`: 1},
		gather(t, m, `sluice_calls_total{action="http",result=`))
}
