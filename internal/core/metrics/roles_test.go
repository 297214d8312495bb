package metrics_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestEveryRoleServesMetricsAndHealth(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	processes := map[string]process{}
	for _, role := range []string{"worker", "scheduler", "server"} {
		processes[role] = start(t, site, role)
	}
	testbed.UntilSQL(t, site.DB, `select count(*) = 2 from sluice.process`)
	for role, p := range processes {
		assert.Equal(t, http.StatusOK, p.status("/healthz"), role)
		assert.Equal(t, http.StatusOK, p.status("/readyz"), role)
		assert.Equal(t, map[string]float64{`{role="worker"}`: 1, `{role="scheduler"}`: 1}, p.scrape("sluice_processes"), role)
	}
}

func TestSlowMetricsAnswerThroughAnOutage(t *testing.T) {
	t.Parallel()
	postgres := testbed.PostgresServer(t)
	redis := testbed.RedisServer(t)
	p := start(t, testbed.BareSite(t).With("SLUICE_DATABASE_URL="+postgres.URL(), "SLUICE_REDIS_URL="+redis.URL()), "up")
	expect := func(databaseUp, redisUp float64, ready int) {
		t.Helper()
		series := p.scrape("sluice_")
		require.Equal(t, []float64{databaseUp, redisUp}, []float64{series["database_up"], series["redis_up"]})
		_, counted := series["lease_expiries_total"]
		assert.True(t, counted, "the process's own series stay")
		_, gauged := series[`backlog_tasks{queue="default"}`]
		assert.Equal(t, databaseUp == 1, gauged, "a backlog that cannot be read is absent, not zero")
		assert.Equal(t, http.StatusOK, p.status("/healthz"))
		assert.Equal(t, ready, p.status("/readyz"))
	}

	expect(1, 1, http.StatusOK)
	require.NoError(t, postgres.Crash(t.Context()))
	expect(0, 1, http.StatusServiceUnavailable)
	require.NoError(t, postgres.Start(t.Context()))
	testbed.Until(t, "it reads PostgreSQL again", func() bool { return p.scrape("sluice_")["database_up"] == 1 })
	require.NoError(t, redis.Crash(t.Context()))
	expect(1, 0, http.StatusServiceUnavailable)
}
