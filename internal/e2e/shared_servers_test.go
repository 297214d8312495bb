package e2e_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestOnlyTheFeaturesWhoseNamesAreTakenAreRefused(t *testing.T) {
	t.Parallel()
	taken := []string{"job", "tag", "company_source", "member_tag", "graph_node"}
	site := besideTables(t, append(taken, "task")...)
	// Any statement on one of these tables would wait for this lock.
	application, err := testbed.Open(t, site.DatabaseURL).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, application, `set local idle_in_transaction_session_timeout = 0; lock table `+strings.Join(taken, ", "))

	s := webtest.Serve(t, site, "up")
	c := s.As("admin")
	for _, path := range []string{"/", "/api/overview", "/metrics", "/files", "/audiences", "/api/tags", "/api/tags/any/members", "/api/lineage"} {
		c.Get(path)
	}
	for _, path := range []string{"/jobs", "/api/jobs", "/api/companies/1", "/api/datasets/jobs/members/1/tags"} {
		assert.Contains(t, c.Want(http.StatusConflict, "GET "+path).Body, "is taken by the table public.", path)
	}
	archives := filepath.Join(t.TempDir(), "archives")
	s.Run(0, "sample", archives, "--days", "1", "--jobs", "20")
	for _, command := range [][]string{
		{"sync", archives}, {"explain", "job", "1"}, {"retract", "data://a", "--yes"}, {"export", "job", "-o", filepath.Join(t.TempDir(), "jobs.csv")},
	} {
		assert.Contains(t, s.Run(1, command...).Stderr, "is taken by the table public.", command)
	}
	assert.Regexp(t, `warning +record tables +syncs and imports are refused`, s.Run(3, "doctor").Stdout)

	const audience = `{kind: Audience, name: NAME, spec: {dataset: tasks, rule: {field: id, operator: ">", value: 0}, onEnter: [STEP]}}`
	c.PostResources(`{kind: Dataset, name: tasks, spec: {table: task, key: id}}`,
		strings.NewReplacer("NAME", "plain", "STEP", "").Replace(audience),
		strings.NewReplacer("NAME", "tagger", "STEP", "{action: tag, with: {tag: seen}}").Replace(audience),
		`{kind: Audience, name: tagged, spec: {dataset: tasks, rule: {field: tags, operator: notNull}}}`)
	s.Run(0, "run", "audience/plain")
	for _, name := range []string{"audience/tagger", "audience/tagged"} {
		result := s.Start("run", name).Wait()
		assert.Contains(t, result.Stdout+result.Stderr, "the name member_tag is taken", name)
	}
	s.Run(0, "delete", "audience/plain")
	assert.Equal(t, []string{"task"}, testbed.Value[[]string](t, site.DB, `
		select relname from pg_class where relnamespace = 'public'::regnamespace and relacl is not null`), "the tables that were granted")

	for _, name := range taken {
		testbed.Exec(t, application, `alter table ? rename to ?`, bun.Ident(name), bun.Ident("app_"+name))
	}
	require.NoError(t, application.Commit())
	c.Get("/api/jobs")
	assert.Contains(t, s.Start("sync", archives).Wait().Stdout, "inserted")
	assert.Positive(t, testbed.Value[int](t, site.DB, `select count(*) from job`))
	s.Run(0, "run", "audience/tagged")
}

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

const quickScript = `{kind: Script, name: quick, spec: {sql: "select 1"}}`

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
