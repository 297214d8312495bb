package server_test

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// admits reports whether a site's limit of one call an hour admits a call, which then counts.
func admits(t *testing.T, site *testbed.Site, redis connect.Redis) bool {
	gate := (&limit.Limiter{DB: site.DB, Redis: redis}).OpenRate("api", limit.Rate{Calls: 1, Per: timing.Duration("1h")})
	wait, err := gate.Admit(t.Context())
	require.NoError(t, err)
	return wait == 0
}

func TestACopyOfTheDatabaseSharesARedisWithItsOriginal(t *testing.T) {
	t.Parallel()
	original, url := testbed.NewSite(t), testbed.DatabaseURL(t)
	copied := original.With("SLUICE_DATABASE_URL=" + url)
	copied.DatabaseURL, copied.DB = url, testbed.Open(t, url)
	const id = `select id from sluice.installation`
	require.Equal(t, testbed.Value[string](t, original.DB, id), testbed.Value[string](t, copied.DB, id))

	original.Run(0, "task", "enqueue", "say", "--detach")
	s := webtest.Serve(t, copied, "up")
	s.Run(0, "task", "enqueue", "say")
	assert.Equal(t, "1", webtest.Serve(t, original, "server").As("viewer").Monitored()["say"].Text("pending"))
	original.Start("worker")
	testbed.UntilSQL(t, original.DB, `select status = 'FINISHED' from sluice.task`)
	assert.Equal(t, 1, testbed.Value[int](t, original.DB, `select dispatch from sluice.task`), "its first message reached it")

	assert.True(t, admits(t, original, original.OpenRedis()))
	assert.True(t, admits(t, copied, copied.OpenRedis()))
	assert.False(t, admits(t, original, original.OpenRedis()))
}

func TestWorkAndLimitsCarryOverFromKeysWithoutANamespace(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	bare := testbed.OpenRedis(t, site.Redis.URL())
	_, err := engine.New(engine.Config{DB: site.DB, Redis: bare}).Enqueue(t.Context(), worker.Request{Type: "say"})
	require.NoError(t, err)
	require.True(t, admits(t, site, bare))

	assert.False(t, admits(t, site, site.OpenRedis()))
	site.With("SLUICE_LEASE=" + time.Second.String()).Start("worker")
	testbed.UntilSQL(t, site.DB, `select status = 'FINISHED' from sluice.task`)
}

func TestItUsesNoKeyOrChannelOutsideItsNamespace(t *testing.T) {
	t.Parallel()
	site := testbed.NewSite(t)
	redis, prefix := connect.FullClient(testbed.OpenRedis(t, site.Redis.URL())), "sluice:"+testbed.Namespace(t, site.DatabaseURL)+":"
	require.NoError(t, redis.Do(t.Context(), "acl", "setuser", "default", "resetkeys", "resetchannels", "~"+prefix+"*", "&"+prefix+"*").Err())

	s := webtest.Serve(t, site, "up")
	s.Process.Logged(prefix)
	c := s.As("admin")
	c.Get("/readyz")
	s.Run(0, "task", "enqueue", "say")
	for _, taskType := range []string{"asynq:odd", "sluice:odd"} {
		s.Run(0, "task", "enqueue", taskType, "--detach")
		assert.Equal(t, "1", c.Monitored()[taskType].Text("pending"), "a queue whose name looks like a key")
	}
	for _, path := range []string{"queues/say", "queues/say/active_tasks", "queues/asynq:odd/pending_tasks", "queue_stats", "redis_info"} {
		c.Get("/queues/api/" + path)
	}
	testbed.Until(t, "asynqmon shows the processes", func() bool {
		return strings.Contains(c.Get("/queues/api/servers").Body, "default@high") &&
			strings.Contains(c.Get("/queues/api/scheduler_entries").Body, "SCHEDULER_TICK")
	})
	assert.ElementsMatch(t, []string{prefix + "bell:0", prefix + "asynq:cancel"}, redis.PubSubChannels(t.Context(), "*").Val())

	c.PostResources(`{kind: Limit, name: smooth, spec: {calls: 1, per: 1h, smooth: true}}`)
	gate, err := (&limit.Limiter{DB: site.DB, Redis: site.OpenRedis()}).Open(t.Context(), "smooth")
	require.NoError(t, err)
	require.NoError(t, gate.Call(t.Context(), time.Minute, func(context.Context) error { return nil }))

	s.Process.Signal(syscall.SIGTERM)
	s.Process.Wait()
	denied, err := redis.Do(t.Context(), "acl", "log").Slice()
	require.NoError(t, err)
	assert.Empty(t, denied)
}

func TestAsynqmonShowsTheQueuesAndChangesNone(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("admin")
	s.Run(0, "task", "enqueue", "say")
	queues := webtest.Decode[[]webtest.Object](t, c.Get("/queues/api/queues").Text("queues"))
	require.NotEmpty(t, queues)
	queue := "/queues/api/queues/" + queues[0].Text("queue")

	for _, route := range []string{"POST " + queue + ":pause", "DELETE " + queue} {
		c.Want(http.StatusMethodNotAllowed, route)
	}
	assert.Equal(t, "false", webtest.Decode[webtest.Object](t, c.Get(queue).Text("current")).Text("paused"))
	stranger := s.Anybody().WithHeader("Accept", "text/html").Want(http.StatusSeeOther, "GET /queues/")
	assert.Equal(t, "/sign-in?next=%2Fqueues%2F", stranger.Header.Get("Location"))
}
