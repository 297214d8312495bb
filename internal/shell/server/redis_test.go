package server_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestEveryCheckFailsWhileRedisRefusesWrites(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c, redis := s.As("viewer"), testbed.OpenRedis(t, s.Redis.URL())
	for _, refusal := range []struct {
		begin, end     []any
		reason, remedy string
	}{
		{[]any{"config", "set", "maxmemory", 1}, []any{"config", "set", "maxmemory", 0}, "Redis is full", "raise its maxmemory"},
		// Nothing can listen on port 0, so the replica never finds a primary.
		{[]any{"replicaof", "127.0.0.1", 0}, []any{"replicaof", "no", "one"}, "Redis refuses to write", "at the primary"},
		{
			[]any{"config", "set", "min-replicas-to-write", 1},
			[]any{"config", "set", "min-replicas-to-write", 0},
			"Redis refuses to write", "NOREPLICAS",
		},
	} {
		require.NoError(t, redis.Do(t.Context(), refusal.begin...).Err())
		assert.Equal(t, refusal.reason+"\n", c.Want(http.StatusServiceUnavailable, "GET /readyz").Body)
		assert.Contains(t, c.Get("/metrics").Body, "\nsluice_redis_up 0\n")
		assert.Equal(t, "false", c.Get("/api/overview").Text("redis_up"))
		assert.Contains(t, s.Run(1, "doctor").Stdout, refusal.remedy)
		assert.Contains(t, s.Run(1, "task", "enqueue", "say").Stderr, refusal.remedy)

		require.NoError(t, redis.Do(t.Context(), refusal.end...).Err())
		c.Get("/readyz")
	}
}

func TestAWorkerStartsOnAFullRedisAndDrainsIt(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	for range 3 {
		site.Run(0, "task", "enqueue", "say", "--detach")
	}
	redis := testbed.OpenRedis(t, site.Redis.URL())
	require.NoError(t, redis.Do(t.Context(), "config", "set", "maxmemory", 1).Err())

	site.Start("worker").Logged("Redis is full")
	testbed.UntilSQL(t, site.DB, `select count(*) = 3 from sluice.task where status = 'FINISHED'`)
}
