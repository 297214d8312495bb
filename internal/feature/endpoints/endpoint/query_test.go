package endpoint_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

// onBoth gives a site with the Connection crm, which has the table leads too.
func onBoth(t *testing.T, test func(*testing.T, *site, *pipelinetest.Source)) {
	t.Parallel()
	for driver, database := range map[connection.Driver]func(testing.TB) string{connection.Postgres: testbed.EmptyDatabaseURL, connection.MySQL: testbed.MySQLURL} {
		t.Run(string(driver), func(t *testing.T) {
			s := newSite(t)
			crm := pipelinetest.At(t, driver, database(t))
			crm.Exec(leads)
			s.Site = s.With("SLUICE_SECRET_CRM=" + crm.URL)
			s.Apply(0, `{kind: Connection, name: crm, spec: {driver: `+string(driver)+`, url: "${secret:CRM}"}}`)
			test(t, s, crm)
		})
	}
}

func TestSlowParametersAreTypedBoundAndPaged(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site, crm *pipelinetest.Source) {
		const search = `connection: crm, pageSize: 2, sql: "select id from leads where (:name is null or name = :name) and (:least is null or score >= :least)
			and (:since is null or seen >= :since) and (:all or id < :below) order by id desc -- newest first",
			params: [{name: name}, {name: least, type: number}, {name: since, type: date}, {name: all, type: boolean, default: true}, {name: below, type: integer, default: 2}]`
		s.publish(map[string]string{
			"search": search, "posted": search + `, method: post, path: /search`,
			"one":   `connection: crm, path: "/leads/{id}", sql: "select * from leads where id = :id;", params: [{name: id, type: integer}]`,
			"first": `connection: crm, path: /leads/first, sql: "with w as (select id from leads) select id from w order by id limit 3"`,
			"off":   `connection: crm, path: /leads/off, online: false, sql: select 1`,
			"days":  `connection: crm, sql: "select count(*) as n from leads where :days is null or seen > current_date - :days", params: [{name: days, type: integer}]`,
			"time":  `connection: crm, sql: "select cast(:at as ` + crm.Pick("timestamp", "datetime") + `) as at", params: [{name: at, type: datetime, required: true}]`,
		})
		s = s.serve("server")
		s.gives(`{"items":[{"id":9007199254740993,"name":"装修","score":null,"seen":null}]}`, "GET /leads/9007199254740993")
		s.gives(`{"items":[{"id":1,"name":"a","score":1.50,"seen":"2026-01-01"}]}`, "GET /leads/1")
		s.gives(`{"items":[{"id":9007199254740993},{"id":2}],"next_offset":2}`, "GET /search?limit=500")
		s.gives(`{"items":[{"id":1}]}`, "GET /search?offset=2")
		s.gives(`{"items":[{"id":1}],"next_offset":1}`, "GET /leads/first?limit=1")
		s.gives(`{"items":[{"id":2}],"next_offset":2}`, "GET /leads/first?limit=1&offset=1")
		s.gives(`{"items":[{"id":2}]}`, "GET /search?name=it's&least=1.6&since=2026-01-15")
		s.gives(`{"items":[{"id":1}]}`, "POST /search", `{"all": false, "name": null}`)
		s.gives(`{"items":[]}`, "GET /search?name="+url.QueryEscape(`' or 1=1 -- \`))
		s.gives(`{"items":[{"at":"2026-01-01T08:00:00"}]}`, "GET /time?at=2026-01-01T00:00:00Z")

		s.gives(`{"items":[{"at":"1960-01-01T00:00:00"}]}`, "GET /time?at=1960-01-01")
		s.gives(`{"items":[{"n":3}]}`, "GET /days")
		s.refuses(http.StatusNotFound, "no such endpoint", "GET /leads/off")

		for route, detail := range map[string]string{
			"GET /time": "the parameter at: it is required", "GET /time?at=noon": "the parameter at:", "GET /leads/1.5": "the parameter id:",
			"GET /search?least=much": `the parameter least: "much" is not a number`, "GET /search?since=2026-02-30": "the parameter since:",
			"GET /search?all=maybe": "the parameter all:", "GET /search?colour=a": "the parameter colour: this endpoint has none",
			"GET /search?name=a&name=b": "the parameter name: it is given twice", "GET /search?limit=0": "the parameter limit:",
			"GET /search?offset=-1": "the parameter offset:", "GET /leads/1?id=2": "the parameter id: it is given twice",
		} {
			s.refuses(http.StatusBadRequest, detail, route)
		}
		for body, detail := range map[string]string{
			`{"least": "1"}`: "the parameter least: it must be a number", `{"name": 1}`: "the parameter name: it must be a string",
			`{"name": "\u0000"}`: "the parameter name:", `name=a`: "must be a JSON object", `{"x": 1}`: "the parameter x:",
		} {
			s.refuses(http.StatusBadRequest, detail, "POST /search", body)
		}
		s.refuses(http.StatusRequestEntityTooLarge, "1 MiB", "POST /search", strings.Repeat(" ", 1<<20+1))
		assert.Equal(t, "GET", s.call("POST /time").header.Get("Allow"))
	})
}

func TestAStringThatItsColumnCannotHoldIsTheCallersFault(t *testing.T) {
	s := newSite(t)
	s.publish(map[string]string{"one": `sql: "select name from leads where id = :id", params: [{name: id}]`})
	s = s.serve("server")
	s.gives(`{"items":[{"name":"a"}]}`, "GET /one?id=1")
	s.refuses(http.StatusBadRequest, "the parameter id: it is not of the form", "GET /one?id=x")
}

func TestSlowAnEndpointCannotWriteAndItsErrorsAreConcealed(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site, crm *pipelinetest.Source) {
		crm.Exec(crm.Pick(`
			create function wipe() returns int language sql security definer as 'delete from leads; select 1';
			create function escape() returns int language plpgsql as $$ begin set transaction read write; delete from leads; return 1; end $$;
			create sequence counter`, `
			create function wipe() returns int begin delete from leads; return 1; end; create table loose (x int) engine myisam;
			create function escape_() returns int begin set session tx_read_only = 0; insert into loose values (1); return 1; end`))
		endpoints := map[string]string{
			"function": `connection: crm, sql: select wipe()`, "escape": `connection: crm, sql: select ` + crm.Pick("escape()", "escape_()"),
			"missing": `connection: crm, sql: select secret_column from secret_table`,
		}
		if crm.Driver == connection.Postgres {
			endpoints["cte"], endpoints["sequence"] = `connection: crm, sql: "with w as (delete from leads returning id) select * from w"`, `connection: crm, sql: select nextval('counter')`
		}
		s.publish(endpoints)
		s = s.serve("server")
		for name := range endpoints {
			for range 2 { // on a connection that the first has had
				got := s.call("GET /" + name)
				assert.Equal(t, http.StatusInternalServerError, got.status, name)
				assert.Regexp(t, `^the endpoint has failed; its log has the reference \w+$`, got.detail(), name)
			}
		}
		assert.Len(t, pipelinetest.Rows(t, crm.DB, `select id from leads`+crm.Pick("", " union all select x from loose")), 3)
		assert.Contains(t, s.server.Logged("endpoint=missing"), "secret_table")
		assert.Contains(t, s.Run(1, "endpoint", "try", "missing").Stderr, "secret_table")

		for _, sql := range []string{`delete from leads`, `select 1; delete from leads`, `select :nope`, crm.Pick("call p()", "select 1 into outfile '/tmp/x'")} {
			assert.Contains(t, s.Apply(1, `{kind: Endpoint, name: e, spec: {connection: crm, path: /e, sql: "`+sql+`"}}`).Stderr, "spec.sql", sql)
		}
	})
}

func TestAnEndpointReadsTheDataAndNotTheTokens(t *testing.T) {
	s := newSite(t)
	s.Run(0, "token", "create", "--role", "admin")
	endpoints := map[string]string{
		"tokens": `sql: select * from sluice.token`, "nonces": `sql: table sluice.app_nonce`,
		"role": `sql: "select set_config('role', 'none', true), query_to_xml('table sluice.token', true, true, '')"`,
	}
	denied := len(endpoints)
	endpoints["jobs"], endpoints["late"] = `sql: select count(*) as n from job`, `sql: table late`
	s.publish(endpoints)
	s = s.serve("server")
	for name := range endpoints {
		if name != "jobs" && name != "late" {
			s.refuses(http.StatusInternalServerError, "has failed", "GET /"+name)
			assert.Contains(t, s.server.Logged("endpoint="+name), "permission denied")
			denied--
		}
	}
	require.Zero(t, denied)
	s.gives(`{"items":[{"n":0}]}`, "GET /jobs")
	s.refuses(http.StatusInternalServerError, "has failed", "GET /late")
	testbed.Exec(t, s.DB, `create table late (x int)`)
	testbed.Until(t, "a new table can be read", func() bool { return s.call("GET /late").status == http.StatusOK })

	testbed.Exec(t, s.DB, `drop table late; create view late as select 'x'::text as x`)
	testbed.Until(t, "the view can be read", func() bool { return s.call("GET /late").status == http.StatusOK })
}

func TestSlowASlowQueryIsCancelledInTheDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site, crm *pipelinetest.Source) {
		s.publish(map[string]string{"slow": `connection: crm, timeout: 300ms, sql: "select ` + crm.Pick("set_config('statement_timeout', '0', true), pg_sleep(600)", "sleep(600)") + `"`})
		s.serve("server").refuses(http.StatusGatewayTimeout, "took longer than its 300ms", "GET /slow")
		testbed.Until(t, "the query has gone", func() bool {
			return pipelinetest.Rows(t, crm.DB, crm.Pick(
				`select pid from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`,
				`select id from information_schema.processlist where db = database() and state = 'User sleep'`)) == nil
		})
	})
}

func TestEndpointsThatAreSlowStarveNeitherWorkersNorOtherEndpoints(t *testing.T) {
	s := newSite(t)
	testbed.Exec(t, s.DB, `create table held (x int)`)
	s.publish(map[string]string{"slow": `timeout: 1m, sql: table held`, "slower": `timeout: 1m, sql: table held`, "quick": `sql: select 1 as one`})
	s.Apply(0, `{kind: Parameter, name: n, spec: {query: select count(*) from leads}}`, `{kind: Script, name: s, spec: {sql: "select ${param:n}"}}`)
	s = s.serve("up")
	s.gives(`{"items":[]}`, "GET /slow")
	s.gives(`{"items":[]}`, "GET /slower")
	lock, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, lock, `lock table held`)
	var callers sync.WaitGroup
	var answered, refused atomic.Int64
	call := func(route string) {
		switch got := s.call(route); got.status {
		case http.StatusOK:
			answered.Add(1)
		case http.StatusServiceUnavailable:
			assert.Equal(t, "1", got.header.Get("Retry-After"))
			refused.Add(1)
		default:
			assert.Fail(t, "neither answered nor refused", got.body)
		}
	}
	for range 40 {
		callers.Go(func() { call("GET /slow") })
	}
	const waiting = `select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`
	testbed.UntilSQL(t, s.DB, `select (`+waiting+`) >= 6 and exists (select from sluice.process where role = 'worker')`)
	s.gives(`{"items":[{"one":1}]}`, "GET /quick")
	assert.Equal(t, 6, testbed.Value[int](t, s.DB, waiting))
	for range 10 {
		callers.Go(func() { call("GET /slower") })
	}
	testbed.UntilSQL(t, s.DB, `select (`+waiting+`) = 8`)
	s.Run(0, "run", "script/s")
	testbed.Until(t, "the callers without a connection are refused", func() bool { return refused.Load() == 50-8 })
	require.NoError(t, lock.Rollback())
	callers.Wait()
	assert.EqualValues(t, 8, answered.Load())
}

func TestTheExampleRuns(t *testing.T) {
	s := newSite(t)
	folder := t.TempDir() + "/sample"
	s.Run(0, "sample", folder)
	s.Start("sync", folder).Wait()
	s.Run(0, "apply", "-f", "../../../../examples/endpoints")
	s = s.serve("server")
	assert.Regexp(t, `^\{"items":\[\{"id":.*"salary_min":.*"next_offset":3\}$`, s.call("GET /jobs?platform=BOSS&limit=3&least=1").body)
	assert.Regexp(t, `"jobs": \d+`, s.Run(0, "endpoint", "try", "top-employers", "--param", "limit=1").Stdout)
	assert.Regexp(t, `top-employers +GET +/data/employers +online +partner`, s.Run(0, "endpoint", "list").Stdout)
}
