package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAWorkerServesOnlyHealthAndMetrics(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "worker")
	c := s.As("admin")
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		s.Anybody().Get(path)
	}
	for _, path := range []string{"/", "/api/runs", "/queues/"} {
		c.Want(http.StatusNotFound, "GET "+path)
	}
}

func TestItIsNotReadyWhileAServerIsDown(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("viewer")
	ready := func() bool { return c.Call("GET /readyz").Status == http.StatusOK }

	require.NoError(t, s.Redis.Crash(t.Context()))
	assert.Contains(t, c.Want(http.StatusServiceUnavailable, "GET /readyz").Body, "Redis")
	assert.Equal(t, "false", c.Get("/api/overview").Text("redis_up"))
	require.NoError(t, s.Redis.Start(t.Context()))
	testbed.Until(t, "it is ready again", ready)

	name := testbed.Value[string](t, s.DB, `select current_database()`)
	testbed.Exec(t, testbed.DB(t), `drop database "`+name+`" with (force)`)
	assert.Contains(t, c.Want(http.StatusServiceUnavailable, "GET /readyz").Body, "PostgreSQL")
	c.Want(http.StatusServiceUnavailable, "GET /api/runs")
	c.Get("/healthz")
}

func TestItListensOnLoopbackUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"up", "server"} {
		assert.Regexp(t, `--listen .*\(default "127\.0\.0\.1:8080"\)`, testbed.BareSite(t).Run(0, command, "--help").Stdout)
	}
}
