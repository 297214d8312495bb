package server_test

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const quickScript = `{kind: Script, name: quick, spec: {sql: "select 1"}}`

// besideTables returns a site whose database has an application's tables, each with one row, and nothing of Sluice's yet.
func besideTables(t *testing.T, names ...string) *testbed.Site {
	url, redis := testbed.EmptyDatabaseURL(t), testbed.RedisServer(t)
	site := testbed.BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+redis.URL(), "SLUICE_TIMEZONE=UTC")
	site.DatabaseURL, site.DB, site.Redis = url, testbed.Open(t, url), redis
	for _, name := range names {
		testbed.Exec(t, site.DB, `create table ?0 (id int primary key); insert into ?0 values (1)`, bun.Ident(name))
	}
	return site
}

func TestItSharesBothServersWithAnAsynqApplication(t *testing.T) {
	t.Parallel()
	site := besideTables(t, "task", "file", "run", "token", "schema_migration", "job", "tag")
	redis := connect.FullClient(testbed.OpenRedis(t, site.Redis.URL()))
	application, inspector := asynq.NewClientFromRedisClient(redis), asynq.NewInspectorFromRedisClient(redis)
	theirs := map[string]int{"default": 1, "scheduler": 1, "say": 1, "mail": 1}
	for queue := range theirs {
		_, err := application.Enqueue(asynq.NewTask("welcome", []byte(`{"id": "7"}`)), asynq.Queue(queue), asynq.TaskID("theirs"))
		require.NoError(t, err)
	}
	require.NoError(t, inspector.PauseQueue("say"))

	s := webtest.Serve(t, site, "up")
	c := s.As("admin")
	c.PostResources(quickScript)
	s.Run(0, "run", "script/quick")
	s.Run(0, "task", "enqueue", "say")
	testbed.Until(t, "a tick has gone through", func() bool {
		ticks, ok := c.Monitored()["scheduler"]
		return ok && ticks.Text("processed") != "0"
	})
	assert.Len(t, c.Monitored(), 3)
	assert.Equal(t, "false", c.Monitored()["say"].Text("paused"))
	c.Want(http.StatusNotFound, "GET /queues/api/queues/default/tasks/theirs")
	servers, err := inspector.Servers()
	require.NoError(t, err)
	assert.Empty(t, servers, "the application's monitor shows none of Sluice's processes")

	s.Run(0, "queue", "pause")
	s.Run(0, "run", "script/quick", "--detach")
	testbed.Until(t, "Redis has the pause", func() bool { return c.Monitored()["default"].Text("paused") == "true" })
	require.NoError(t, inspector.UnpauseQueue("say"), "Sluice has left the application's pause alone")
	handled := make(chan string, 100)
	server := asynq.NewServerFromRedisClient(redis, asynq.Config{Queues: theirs, LogLevel: asynq.FatalLevel})
	require.NoError(t, server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error { handled <- task.Type(); return nil })))
	defer server.Shutdown()
	for range theirs {
		assert.Equal(t, "welcome", testbed.Receive(t, handled))
	}
	testbed.Until(t, "Sluice's task waits in Redis", func() bool { return c.Monitored()["default"].Text("pending") == "1" })
}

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
