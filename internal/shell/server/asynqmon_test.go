package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAsynqmonShowsOnlyAdminsTheAddressOfRedis(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	c := s.as("operator")
	c.want(http.StatusForbidden, "GET /queues/api/redis_info")
	assert.Contains(t, s.as("admin").get("/queues/api/redis_info").body, s.Redis.Socket())

	require.NoError(t, s.Redis.Crash(t.Context()))
	failure := c.want(http.StatusInternalServerError, "GET /queues/api/queues").body
	assert.Contains(t, failure, "reference")
	assert.NotContains(t, failure, s.Redis.Socket())
}
