package server_test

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
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/testbed"
)

func newSmallestSite(t *testing.T) *site {
	on := testbed.NewSite(t)
	return serve(t, on.With(fmt.Sprint("SLUICE_DATABASE_CONNECTIONS=", connect.MinPoolSize), "SLUICE_SECRET_SAME="+on.DatabaseURL), "up")
}

func (s *site) count(from string) int {
	return testbed.Value[int](s.t, s.DB, `select count(*) from `+from)
}

// The work here needs second connections inside transactions: applies check datasets, and selections read tags.
func TestEveryKindOfWorkEndsOnTheSmallestPool(t *testing.T) {
	t.Parallel()
	s := newSmallestSite(t)
	c := s.as("admin")
	testbed.Exec(t, s.DB, `create table leads as select n as id, 'lead ' || n as name from generate_series(1, 20) n`)
	c.apply(`{kind: Connection, name: same, spec: {driver: postgres, url: "${secret:SAME}"}}`,
		`{kind: Dataset, name: own, spec: {table: leads, key: id}}`, `{kind: Dataset, name: remote, spec: {connection: same, table: leads, key: id}}`,
		`{kind: Parameter, name: least, spec: {query: select 0}}`)
	c.finish(c.want(http.StatusAccepted, "POST /api/files", workbook(t, record.Job, sample.Row{"job_id": "1", "name": "Go"})))

	var callers sync.WaitGroup
	patiently := func(route, body string) {
		a := c.call(route, body)
		for a.status == http.StatusServiceUnavailable {
			a = c.call(route, body)
		}
		assert.Less(t, a.status, http.StatusBadRequest, "%s\n%s", route, a.body)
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
	assert.Equal(t, flows, s.count(`sluice.run where resource like 'flow/%' and status = 'succeeded'`))
	assert.Equal(t, flows, s.count(`sluice.task where type = 'say'`))
	assert.Equal(t, 6*20, s.count(`member_tag`))
}

func TestCallersPastTheBoundAreRefusedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	s := newSmallestSite(t)
	secret := s.token("admin").Secret
	c, browser := s.bearer(secret), s.signIn(secret)
	c.apply(`{kind: Task, name: t, spec: {type: say, schedule: {every: 1s}}}`)
	blocker, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, blocker, `lock sluice.audit_log in share mode`)
	var holders, callers sync.WaitGroup
	share := connect.ShareSizes(connect.MinPoolSize)[connect.Callers]
	for range share {
		holders.Go(func() { assert.Equal(t, http.StatusCreated, c.call("POST /api/tasks", `{"type": "mine"}`).status) })
	}
	testbed.UntilSQL(t, s.DB, `select count(*) = ? from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`, share)
	fired := s.count(`sluice.run where status = 'succeeded'`)

	refused := func(by caller, route, body string) {
		callers.Go(func() {
			a := by.call(route, body)
			assert.Equal(t, http.StatusServiceUnavailable, a.status, route)
			assert.Equal(t, "1", a.header.Get("Retry-After"), route)
			assert.Contains(t, a.body, "busy", route)
		})
	}
	for range 30 {
		refused(c, "POST /api/tasks", `{"type": "mine"}`)
	}
	refused(browser, "GET /runs", "")
	refused(browser, "GET /queues/", "")
	refused(c, "GET /data/openapi.json", "")
	s.anybody().get("/healthz")
	s.anybody().get("/readyz")
	assert.Contains(t, s.anybody().get("/metrics").body, "sluice_database_up 1")
	callers.Wait()
	testbed.UntilSQL(t, s.DB, `select count(*) > ? from sluice.run where status = 'succeeded'`, fired)

	require.NoError(t, blocker.Rollback())
	holders.Wait()
	assert.Equal(t, share, s.count(`sluice.task where type = 'mine'`))
}

func TestWhatHasCommittedIsNotAnsweredWithAnError(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	c := s.as("admin")
	c.apply(audienceWith("a", `{action: tag, with: {tag: t}}`))
	require.NoError(t, s.Redis.Crash(t.Context()))
	testbed.Exec(t, s.DB, `alter table sluice.selection rename column run_id to broken`) // so that a report does not read

	c.want(http.StatusCreated, "POST /api/tasks", `{"type": "say"}`)
	assert.NotEmpty(t, c.want(http.StatusAccepted, "POST /api/runs", `{"resource": "audience/a"}`).text("id"))
	assert.Equal(t, 2, s.count(`sluice.run`))
}

func TestARepeatWithAnIdempotencyKeyActsOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "server")
	admin, operator := s.as("admin"), s.as("operator")
	admin.apply(`{kind: Task, name: t, spec: {type: say}}`)
	for _, row := range []struct {
		route, body, other string
		status             int
	}{
		{"POST /api/tasks", `{"type": "say", "args": 1}`, `{"type": "say", "args": 2}`, http.StatusCreated},
		{"POST /api/runs", `{"resource": "task/t"}`, `{"resource": "task/t", "force": true}`, http.StatusAccepted},
	} {
		c, before := admin.with("Idempotency-Key", row.route), s.count(`sluice.task`)
		c.want(http.StatusUnprocessableEntity, row.route, `{}`) // a refusal does not use the key up
		var repeats sync.WaitGroup
		answers := make([]answer, 6)
		for i := range answers {
			repeats.Go(func() { answers[i] = c.call(row.route, row.body) })
		}
		repeats.Wait()
		testbed.Exec(t, s.DB, `update sluice.task set status = 'CANCEL'`) // a key outlasts its task
		for _, a := range append(answers, c.want(row.status, row.route, row.body)) {
			require.Equal(t, row.status, a.status, a.body)
			assert.Equal(t, answers[0].text("id"), a.text("id"))
		}
		assert.Contains(t, c.want(http.StatusUnprocessableEntity, row.route, row.other).body, "another request")
		assert.Equal(t, before+1, s.count(`sluice.task`))

		assert.NotEqual(t, answers[0].text("id"), operator.with("Idempotency-Key", row.route).want(row.status, row.route, row.body).text("id"))
		testbed.Exec(t, s.DB, `update sluice.form_submission set create_datetime = now() - interval '25 hours'`)
		assert.NotEqual(t, answers[0].text("id"), c.want(row.status, row.route, row.body).text("id"))
		assert.Equal(t, 1, s.count(`sluice.form_submission`))
	}
	admin.with("Idempotency-Key", "POST /api/runs").want(http.StatusUnprocessableEntity, "POST /api/tasks", `{"type": "say"}`)
	admin.with("Idempotency-Key", strings.Repeat("k", 256)).want(http.StatusBadRequest, "POST /api/tasks", `{"type": "say"}`)

	c := admin.with("Idempotency-Key", "token")
	secret := c.want(http.StatusCreated, "POST /api/tokens", `{"role": "viewer", "user": "ada"}`).text("token")
	require.NotEmpty(t, secret)
	c.want(http.StatusConflict, "POST /api/tokens", `{"role": "viewer", "user": "ada"}`)
	assert.Zero(t, s.count(`sluice.form_submission where position('`+secret+`' in page) > 0`))
}

func TestNoAnswerNamesAServerOrItsUser(t *testing.T) {
	t.Parallel()
	on := testbed.NewSite(t)
	relay := testbed.NewRelay(t, "postgres://hidden_user@127.0.0.1:1/hidden_database") // it hangs up on every client
	relay.Redirect("unix", testbed.Dir(t)+"/nothing")
	stranger, err := url.Parse(on.DatabaseURL)
	require.NoError(t, err)
	stranger.User = url.User("hidden_user")
	s := serve(t, on.With("SLUICE_SECRET_GONE="+relay.URL, "SLUICE_SECRET_REFUSES="+stranger.String()), "server")
	secret := s.token("admin").Secret
	c, browser := s.bearer(secret), s.signIn(secret)
	conceals := func(a answer, says string) {
		t.Helper()
		assert.Contains(t, a.body, says)
		assert.NotRegexp(t, `hidden_|127\.0\.0\.1|SQLSTATE`, strings.ReplaceAll(a.body, s.url, ""))
	}
	for _, name := range []string{"GONE", "REFUSES"} {
		conceals(c.want(http.StatusOK, "POST /api/resources", fmt.Sprintf(`
{kind: Connection, name: c, spec: {driver: postgres, url: "${secret:%s}"}}
---
{kind: Dataset, name: d, spec: {connection: c, table: leads, key: id}}
---
{kind: Audience, name: a, spec: {dataset: d, rule: {field: name, operator: notNull}}}
---
{kind: Endpoint, name: e, spec: {connection: c, path: /e, sql: select 1}}`, name)), "connection/c: a server does not answer")
		for _, route := range []string{"GET /api/datasets/d/fields", "GET /api/audiences/a/preview", "POST /api/endpoints/e/try"} {
			a := c.want(http.StatusServiceUnavailable, route)
			conceals(a, "reference")
			assert.Equal(t, "1", a.header.Get("Retry-After"))
		}
		conceals(browser.get("/audiences/a"), "a server does not answer")
		conceals(browser.call("POST /endpoints/e"), "a server does not answer")
	}
	s.process.Logged("hidden_user") // the log has the cause

	testbed.Exec(t, s.DB, `alter table sluice.run rename to hidden_run; alter table sluice.resource rename to hidden_resource`)
	conceals(c.want(http.StatusInternalServerError, "GET /api/runs"), "reference")
	conceals(browser.want(http.StatusInternalServerError, "GET /runs"), "reference")
	conceals(c.call("GET /data/openapi.json"), "reference")
}
