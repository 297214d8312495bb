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
)

func (c caller) enqueue(request string) answer {
	c.t.Helper()
	return c.want(http.StatusCreated, "POST /api/tasks", request)
}

// did returns a user's entries in the audit log, the oldest first.
func (s *site) did(user string) []string {
	return testbed.Value[[]string](s.t, s.DB, `select action || ' ' || target from sluice.audit_log where actor = ? order by id`, user)
}

func TestTasksAreCreatedRetriedAndCancelled(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c := s.as("operator")
	ended := func(task answer) answer {
		c.finish(c.get("/api/runs/" + task.text("run_id")))
		return c.get("/api/tasks/" + task.text("id"))
	}
	done := ended(c.enqueue(`{"type": "say", "args": {"n": 12345678901234567890}}`))
	assert.Equal(t, "FINISHED", done.text("status"))
	assert.Contains(t, done.text("args"), "12345678901234567890")
	c.want(http.StatusConflict, "POST /api/tasks/"+done.text("id")+"/retry")
	c.want(http.StatusConflict, "POST /api/tasks/"+done.text("id")+"/cancel")

	failed := ended(c.enqueue(`{"type": "say", "args": "fail", "retries": 0}`))
	assert.Contains(t, failed.text("history"), "it was told to fail")
	again := ended(c.want(http.StatusOK, "POST /api/tasks/"+failed.text("id")+"/retry"))
	assert.Equal(t, []string{again.text("id"), failed.text("id")}, c.list("/api/tasks?status=FINISHED_BUT_ERROR&type=say", "id"))

	const keyed = `{"type": "say", "delay": "1h", "unique_key": "k"}`
	waiting := c.enqueue(keyed).text("id")
	duplicate := c.call("POST /api/tasks", keyed)
	assert.Equal(t, []string{waiting, "true"}, []string{duplicate.text("id"), duplicate.text("duplicate")})
	assert.Equal(t, "1", c.want(http.StatusOK, "POST /api/tasks/"+waiting+"/cancel").text("tasks"))
	assert.Equal(t, []string{waiting}, c.list("/api/tasks?status=CANCEL", "id"))

	assert.Equal(t, []string{
		"task.enqueue " + done.text("id"), "task.enqueue " + failed.text("id"), "task.retry " + failed.text("id"),
		"task.enqueue " + waiting, "task.cancel " + waiting,
	}, s.did("operator"))
}

func TestRunsAreStartedCancelledAndRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t, "up")
	c := s.as("operator")
	c.apply(`{kind: Task, name: t, spec: {type: say}}`, `{kind: Task, name: bad, spec: {type: say, args: fail, policy: {retry: {max: 2, delay: 1ms}}}}`)
	start := func(ref string) answer {
		return c.want(http.StatusAccepted, "POST /api/runs", `{"resource": "`+ref+`"}`)
	}
	troubles := func() (ids []string) {
		for _, run := range decode[[]object](t, c.get("/api/overview").text("troubles")) {
			ids = append(ids, run.text("id"))
		}
		return ids
	}

	assert.Contains(t, c.want(http.StatusOK, "POST /api/queues/pause?name=say").column("paused"), "true")
	first := start("task/t").text("id")
	c.want(http.StatusConflict, "POST /api/runs/"+first+"/retry")
	c.want(http.StatusOK, "POST /api/runs/"+first+"/cancel")
	assert.NotContains(t, c.want(http.StatusOK, "POST /api/queues/resume").column("paused"), "true")
	second := c.finish(c.want(http.StatusAccepted, "POST /api/runs/"+first+"/retry"))
	assert.Equal(t, "succeeded", second.text("status"))

	bad := c.finish(start("task/bad"))
	assert.Contains(t, bad.text("problems"), "it was told to fail")
	assert.Equal(t, []string{"1", "2", "3"}, c.list("/api/runs/"+bad.text("id")+"/logs", "number"))
	assert.Equal(t, []string{second.text("id"), first}, c.list("/api/runs?resource=Task/T", "id"))
	assert.Equal(t, []string{bad.text("id")}, c.list("/api/runs?status=failed", "id"))
	assert.Equal(t, []string{"task/bad"}, c.list("/api/tasks?run_id="+bad.text("id"), "resource"))
	assert.Equal(t, []string{
		"resource.apply task/t", "resource.apply task/bad", "queue.pause say", "run.start " + first, "run.cancel " + first, "queue.resume *",
		"run.retry " + first, "run.start " + bad.text("id"),
	}, s.did("operator"))

	assert.Equal(t, []string{bad.text("id")}, troubles())
	c.apply(`{kind: Task, name: bad, spec: {type: say}}`)
	c.finish(start("task/bad"))
	assert.Empty(t, troubles())
}

func TestPagesMissAndRepeatNoRowWhileRowsAreAdded(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	c := s.as("admin")
	for range 11 {
		c.enqueue(`{"type": "say"}`)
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
		page := c.get("/api/" + list + "?limit=3")
		seen := page.column("id")
		for page.text("next") != "" {
			require.Less(t, len(seen), 100, "the pages do not end")
			c.enqueue(`{"type": "say"}`)
			page = c.get(fmt.Sprintf("/api/%s?limit=3&after=%s", list, url.QueryEscape(page.text("next"))))
			seen = append(seen, page.column("id")...)
		}
		assert.Equal(t, want, seen, list)
	}

	assert.Len(t, c.list("/api/runs?since=2025-03-01T00:00:00Z&until=2025-03-01T00:00:01Z", "id"), 11)
	assert.Empty(t, c.list("/api/runs?until=2025-03-01T00:00:00Z", "id"))
	tomorrow := time.Now().UTC().Add(24 * time.Hour).Format(time.RFC3339)
	assert.Empty(t, c.list("/api/audit?since="+tomorrow, "id"))
	assert.Equal(t, []string{"token.create"}, c.list("/api/audit?action=token&until="+tomorrow, "action"))
}

func TestARunsLogGoesTaskByTask(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	c := s.as("operator")
	run := c.enqueue(`{"type": "say"}`).text("run_id")
	testbed.Exec(t, s.DB, `
		insert into sluice.task (id, run_id, type, create_datetime)
		values ('a', ?0, 'say', '2025-03-02'), ('b', ?0, 'say', '2025-03-01'), ('c', ?0, 'say', '2025-03-01'), ('d', 'other', 'say', '2025-03-01');
		insert into sluice.task_attempt (id, task_id, number, worker, lease_datetime, log)
		select md5(id || n), id, n, 'w', now(), id || n from unnest(array['a', 'b', 'c', 'd']) id, generate_series(9, 11) n`, run)
	assert.Equal(t, []string{"b9", "b10", "b11", "c9", "c10", "c11", "a9", "a10", "a11"}, c.list("/api/runs/"+run+"/logs", "log"))
}
