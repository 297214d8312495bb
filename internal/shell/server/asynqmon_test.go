package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestAsynqmonShowsOnlyAdminsTheAddressOfRedis(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("operator")
	c.Want(http.StatusForbidden, "GET /queues/api/redis_info")
	assert.Contains(t, s.As("admin").Get("/queues/api/redis_info").Body, s.Redis.Socket())

	require.NoError(t, s.Redis.Crash(t.Context()))
	failure := c.Want(http.StatusInternalServerError, "GET /queues/api/queues").Body
	assert.Contains(t, failure, "reference")
	assert.NotContains(t, failure, s.Redis.Socket())
}
