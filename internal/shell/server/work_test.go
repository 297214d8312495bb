package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func enqueue(c webtest.Caller, request string) webtest.Answer {
	c.T.Helper()
	return c.Want(http.StatusCreated, "POST /api/tasks", request)
}

func TestTasksAreCreatedRetriedAndCancelled(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	ended := func(task webtest.Answer) webtest.Answer {
		c.Finish(c.Get("/api/runs/" + task.Text("run_id")))
		return c.Get("/api/tasks/" + task.Text("id"))
	}
	done := ended(enqueue(c, `{"type": "say", "args": {"n": 12345678901234567890}}`))
	assert.Equal(t, "FINISHED", done.Text("status"))
	assert.Contains(t, done.Text("args"), "12345678901234567890")
	c.Want(http.StatusConflict, "POST /api/tasks/"+done.Text("id")+"/retry")
	c.Want(http.StatusConflict, "POST /api/tasks/"+done.Text("id")+"/cancel")

	failed := ended(enqueue(c, `{"type": "say", "args": "fail", "retries": 0}`))
	assert.Contains(t, failed.Text("history"), "it was told to fail")
	again := ended(c.Want(http.StatusOK, "POST /api/tasks/"+failed.Text("id")+"/retry"))
	assert.Equal(t, []string{again.Text("id"), failed.Text("id")}, c.List("/api/tasks?status=FINISHED_BUT_ERROR&type=say", "id"))

	const keyed = `{"type": "say", "delay": "1h", "unique_key": "k"}`
	waiting := enqueue(c, keyed).Text("id")
	duplicate := c.Call("POST /api/tasks", keyed)
	assert.Equal(t, []string{waiting, "true"}, []string{duplicate.Text("id"), duplicate.Text("duplicate")})
	assert.Equal(t, "1", c.Want(http.StatusOK, "POST /api/tasks/"+waiting+"/cancel").Text("tasks"))
	assert.Equal(t, []string{waiting}, c.List("/api/tasks?status=CANCEL", "id"))

	assert.Equal(t, []string{
		"task.enqueue " + done.Text("id"), "task.enqueue " + failed.Text("id"), "task.retry " + failed.Text("id"),
		"task.enqueue " + waiting, "task.cancel " + waiting,
	}, s.Did("operator"))
}

func TestRunsAreStartedCancelledAndRetried(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	c := s.As("operator")
	c.PostResources(`{kind: Task, name: t, spec: {type: say}}`, `{kind: Task, name: bad, spec: {type: say, args: fail, policy: {retry: {max: 2, delay: 1ms}}}}`)
	start := func(ref string) webtest.Answer {
		return c.Want(http.StatusAccepted, "POST /api/runs", `{"resource": "`+ref+`"}`)
	}
	troubles := func() (ids []string) {
		for _, run := range webtest.Decode[[]webtest.Object](t, c.Get("/api/overview").Text("troubles")) {
			ids = append(ids, run.Text("id"))
		}
		return ids
	}

	assert.Contains(t, c.Want(http.StatusOK, "POST /api/queues/pause?name=say").Column("paused"), "true")
	first := start("task/t").Text("id")
	c.Want(http.StatusConflict, "POST /api/runs/"+first+"/retry")
	c.Want(http.StatusOK, "POST /api/runs/"+first+"/cancel")
	assert.NotContains(t, c.Want(http.StatusOK, "POST /api/queues/resume").Column("paused"), "true")
	second := c.Finish(c.Want(http.StatusAccepted, "POST /api/runs/"+first+"/retry"))
	assert.Equal(t, "succeeded", second.Text("status"))

	bad := c.Finish(start("task/bad"))
	assert.Contains(t, bad.Text("problems"), "it was told to fail")
	assert.Equal(t, []string{"1", "2", "3"}, c.List("/api/runs/"+bad.Text("id")+"/logs", "number"))
	assert.Equal(t, []string{second.Text("id"), first}, c.List("/api/runs?resource=Task/T", "id"))
	assert.Equal(t, []string{bad.Text("id")}, c.List("/api/runs?status=failed", "id"))
	assert.Equal(t, []string{"task/bad"}, c.List("/api/tasks?run_id="+bad.Text("id"), "resource"))
	assert.Equal(t, []string{
		"resource.apply task/t", "resource.apply task/bad", "queue.pause say", "run.start " + first, "run.cancel " + first, "queue.resume *",
		"run.retry " + first, "run.start " + bad.Text("id"),
	}, s.Did("operator"))

	assert.Equal(t, []string{bad.Text("id")}, troubles())
	c.PostResources(`{kind: Task, name: bad, spec: {type: say}}`)
	c.Finish(start("task/bad"))
	assert.Empty(t, troubles())
}

func TestPagesMissAndRepeatNoRowWhileRowsAreAdded(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("admin")
	for range 11 {
		enqueue(c, `{"type": "say"}`)
	}
	// Rows of one instant fall on both sides of a page's end.
	testbed.Exec(t, s.DB, `
		update sluice.task set create_datetime = '2025-03-01Z'::timestamptz + ascii(right(id, 1)) % 2 * interval '1 microsecond';
		update sluice.run set create_datetime = '2025-03-01Z'`)
	for list, query := range map[string]string{
		"tasks": `select id from sluice.task order by create_datetime desc, id desc`,
		"runs":  `select id from sluice.run order by create_datetime desc, id desc`,
		"audit": `select id::text from sluice.audit_log order by audit_log.id desc`,
	} {
		want := testbed.Value[[]string](t, s.DB, query)
		page := c.Get("/api/" + list + "?limit=3")
		seen := page.Column("id")
		for page.Text("next") != "" {
			require.Less(t, len(seen), 100, "the pages do not end")
			enqueue(c, `{"type": "say"}`)
			page = c.Get(fmt.Sprintf("/api/%s?limit=3&after=%s", list, url.QueryEscape(page.Text("next"))))
			seen = append(seen, page.Column("id")...)
		}
		assert.Equal(t, want, seen, list)
	}

	assert.Len(t, c.List("/api/runs?since=2025-03-01T00:00:00Z&until=2025-03-01T00:00:01Z", "id"), 11)
	assert.Empty(t, c.List("/api/runs?until=2025-03-01T00:00:00Z", "id"))
	tomorrow := time.Now().UTC().Add(24 * time.Hour).Format(time.RFC3339)
	assert.Empty(t, c.List("/api/audit?since="+tomorrow, "id"))
	assert.Equal(t, []string{"token.create"}, c.List("/api/audit?action=token&until="+tomorrow, "action"))
}

func TestARunsLogGoesTaskByTask(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("operator")
	run := enqueue(c, `{"type": "say"}`).Text("run_id")
	testbed.Exec(t, s.DB, `
		insert into sluice.task (id, run_id, type, create_datetime)
		values ('a', ?0, 'say', '2025-03-02'), ('b', ?0, 'say', '2025-03-01'), ('c', ?0, 'say', '2025-03-01'), ('d', 'other', 'say', '2025-03-01');
		insert into sluice.task_attempt (id, task_id, number, worker, lease_datetime, log)
		select md5(id || n), id, n, 'w', now(), id || n from unnest(array['a', 'b', 'c', 'd']) id, generate_series(9, 11) n`, run)
	assert.Equal(t, []string{"b9", "b10", "b11", "c9", "c10", "c11", "a9", "a10", "a11"}, c.List("/api/runs/"+run+"/logs", "log"))
}
