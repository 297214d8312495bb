package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func newSmallestSite(t *testing.T) *webtest.Site {
	on := testbed.NewSite(t)
	return webtest.Serve(t, on.With(fmt.Sprint("SLUICE_DATABASE_CONNECTIONS=", connect.MinPoolSize), "SLUICE_SECRET_SAME="+on.DatabaseURL), "up")
}

// The work here needs second connections inside transactions: applies check datasets, and selections read tags.
func TestEveryKindOfWorkEndsOnTheSmallestPool(t *testing.T) {
	t.Parallel()
	s := newSmallestSite(t)
	c := s.As("admin")
	testbed.Exec(t, s.DB, `create table leads as select n as id, 'lead ' || n as name from generate_series(1, 20) n`)
	c.PostResources(`{kind: Connection, name: same, spec: {driver: postgres, url: "${secret:SAME}"}}`,
		`{kind: Dataset, name: own, spec: {table: leads, key: id}}`, `{kind: Dataset, name: remote, spec: {connection: same, table: leads, key: id}}`,
		`{kind: Parameter, name: least, spec: {query: select 0}}`)
	c.Finish(c.Want(http.StatusAccepted, "POST /api/files", tablestest.Workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"})))

	var callers sync.WaitGroup
	patiently := func(route, body string) {
		a := c.Call(route, body)
		for a.Status == http.StatusServiceUnavailable {
			a = c.Call(route, body)
		}
		assert.Less(t, a.Status, http.StatusBadRequest, "%s\n%s", route, a.Body)
	}
	const flows = 9
	for i := range flows {
		callers.Go(func() {
			patiently("POST /api/resources", fmt.Sprintf(`
{kind: Audience, name: a%[1]d, spec: {dataset: %[2]s, onEnter: [{action: tag, with: {tag: t%[1]d}}],
  rule: {combinator: and, rules: [{field: name, operator: notNull}, {field: tags, operator: doesNotContain, value: other}]}}}
---
{kind: Script, name: s%[1]d, spec: {sql: "select count(*) from leads where id > ${param:least}"}}
---
{kind: Flow, name: f%[1]d, spec: {groups: [{name: g, run: [script/s%[1]d, audience/a%[1]d]}]}}`, i, []string{"jobs", "own", "remote"}[i%3]))
			patiently("POST /api/runs", fmt.Sprintf(`{"resource": "flow/f%d"}`, i))
			patiently(fmt.Sprintf("GET /api/audiences/a%d/preview", i), "")
			patiently("GET /api/export?subject=job", "")
			patiently("POST /api/tasks", `{"type": "say"}`)
		})
	}
	callers.Wait()
	testbed.UntilSQL(t, s.DB, `select bool_and(end_datetime is not null) from sluice.run`)
	assert.Empty(t, testbed.Value[[]string](t, s.DB, `select type || ': ' || coalesce(error_reason, '') from sluice.task where status <> 'FINISHED'`))
	assert.Equal(t, flows, s.Count(`sluice.run where resource like 'flow/%' and status = 'succeeded'`))
	assert.Equal(t, flows, s.Count(`sluice.task where type = 'say'`))
	assert.Equal(t, 6*20, s.Count(`member_tag`))
}

func TestCallersPastTheBoundAreRefusedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	s := newSmallestSite(t)
	secret := s.Token("admin")
	c, browser := s.Bearer(secret), s.SignIn(secret)
	c.PostResources(`{kind: Task, name: t, spec: {type: say, schedule: {every: 1s}}}`)
	blocker, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `lock sluice.audit_log in share mode`)
	var holders, callers sync.WaitGroup
	share := connect.ShareSizes(connect.MinPoolSize)[connect.Callers]
	for range share {
		holders.Go(func() { assert.Equal(t, http.StatusCreated, c.Call("POST /api/tasks", `{"type": "mine"}`).Status) })
	}
	testbed.UntilSQL(t, s.DB, `select count(*) = ? from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`, share)
	fired := s.Count(`sluice.run where status = 'succeeded'`)

	refused := func(by webtest.Caller, route, body string) {
		callers.Go(func() {
			a := by.Call(route, body)
			assert.Equal(t, http.StatusServiceUnavailable, a.Status, route)
			assert.Equal(t, "1", a.Header.Get("Retry-After"), route)
			assert.Contains(t, a.Body, "busy", route)
		})
	}
	for range 30 {
		refused(c, "POST /api/tasks", `{"type": "mine"}`)
	}
	refused(browser, "GET /runs", "")
	refused(browser, "GET /queues/", "")
	refused(c, "GET /data/openapi.json", "")
	s.Anybody().Get("/healthz")
	s.Anybody().Get("/readyz")
	assert.Contains(t, s.Anybody().Get("/metrics").Body, "sluice_database_up 1")
	callers.Wait()
	testbed.UntilSQL(t, s.DB, `select count(*) > ? from sluice.run where status = 'succeeded'`, fired)

	require.NoError(t, blocker.Rollback())
	holders.Wait()
	assert.Equal(t, share, s.Count(`sluice.task where type = 'mine'`))
}

func TestWhatHasCommittedIsNotAnsweredWithAnError(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "server")
	c := s.As("admin")
	c.PostResources(audienceWith("a", `{action: tag, with: {tag: t}}`))
	require.NoError(t, s.Redis.Crash(t.Context()))
	testbed.Exec(t, s.DB, `alter table sluice.selection rename column run_id to broken`) // so that a report does not read

	c.Want(http.StatusCreated, "POST /api/tasks", `{"type": "say"}`)
	assert.NotEmpty(t, c.Want(http.StatusAccepted, "POST /api/runs", `{"resource": "audience/a"}`).Text("id"))
	assert.Equal(t, 2, s.Count(`sluice.run`))
}

func TestNoAnswerNamesAServerOrItsUser(t *testing.T) {
	t.Parallel()
	on := testbed.NewSite(t)
	relay := testbed.NewRelay(t, "postgres://hidden_user@127.0.0.1:1/hidden_database") // it hangs up on every client
	relay.Redirect("unix", testbed.Dir(t)+"/nothing")
	stranger, err := url.Parse(on.DatabaseURL)
	require.NoError(t, err)
	stranger.User = url.User("hidden_user")
	s := webtest.Serve(t, on.With("SLUICE_SECRET_GONE="+relay.URL, "SLUICE_SECRET_REFUSES="+stranger.String()), "server")
	secret := s.Token("admin")
	c, browser := s.Bearer(secret), s.SignIn(secret)
	conceals := func(a webtest.Answer, says string) {
		t.Helper()
		assert.Contains(t, a.Body, says)
		assert.NotRegexp(t, `hidden_|127\.0\.0\.1|SQLSTATE`, strings.ReplaceAll(a.Body, s.URL, ""))
	}
	for _, name := range []string{"GONE", "REFUSES"} {
		conceals(c.Want(http.StatusOK, "POST /api/resources", fmt.Sprintf(`
{kind: Connection, name: c, spec: {driver: postgres, url: "${secret:%s}"}}
---
{kind: Dataset, name: d, spec: {connection: c, table: leads, key: id}}
---
{kind: Audience, name: a, spec: {dataset: d, rule: {field: name, operator: notNull}}}
---
{kind: Endpoint, name: e, spec: {connection: c, path: /e, sql: select 1}}`, name)), "connection/c: a server does not answer")
		for _, route := range []string{"GET /api/datasets/d/fields", "GET /api/audiences/a/preview", "POST /api/endpoints/e/try"} {
			a := c.Want(http.StatusServiceUnavailable, route)
			conceals(a, "reference")
			assert.Equal(t, "1", a.Header.Get("Retry-After"))
		}
		conceals(browser.Get("/audiences/a"), "a server does not answer")
		conceals(browser.Call("POST /endpoints/e"), "a server does not answer")
	}
	s.Process.Logged("hidden_user") // the log has the cause

	testbed.Exec(t, s.DB, `alter table sluice.run rename to hidden_run; alter table sluice.resource rename to hidden_resource`)
	conceals(c.Want(http.StatusInternalServerError, "GET /api/runs"), "reference")
	conceals(browser.Want(http.StatusInternalServerError, "GET /runs"), "reference")
	conceals(c.Call("GET /data/openapi.json"), "reference")
}
