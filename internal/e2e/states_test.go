package e2e_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
	"github.com/sluice/sluice/models"
)

const everyKind = `
- {kind: Plan, name: p, spec: {source: REPOSITORY, as: example.com/ada/data}}
- {kind: Plan, name: catalogue, spec: {source: REPOSITORY, as: example.com/ada/list, catalog: metadata.json}}
- {kind: Parameter, name: queried, spec: {query: select 1}}
- {kind: Task, name: filled, spec: {type: fragile, args: "${param:queried}", policy: {retry: {max: 0}}}}
- {kind: Connection, name: crm, spec: {driver: postgres, url: "${secret:CRM}"}}
- {kind: Pipeline, name: replica, spec: {source: crm, mode: full, tables: [{from: leads}]}}
- {kind: Pipeline, name: gone, spec: {source: crm, mode: full, tables: [{from: leads}]}}
- {kind: Endpoint, name: one, spec: {path: /one, sql: select 1 as one}}
- kind: Audience
  name: a
  spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{action: tag, with: {tag: t}}], hold: {maxLeft: 0}}`

// siteWithEveryKindOfRun has done real work of each kind. Then it only serves pages, so nothing changes any more.
func siteWithEveryKindOfRun(t *testing.T) (s *webtest.Site, token string) {
	crm := testbed.EmptyDatabaseURL(t)
	testbed.Exec(t, testbed.Open(t, crm), `create table leads (id int primary key); insert into leads values (1)`)
	s = webtest.NewSite(t, "up", extractiontest.Env, "SLUICE_SECRET_CRM="+crm)
	token, repository := s.Token("admin"), tablestest.SmallRepository(t)
	newest := func() string {
		return testbed.Value[string](t, s.DB, `select id from sluice.run order by create_datetime desc limit 1`)
	}
	s.Apply(0, strings.ReplaceAll(everyKind, "REPOSITORY", repository), nightly, extractiontest.Serve(t, "", extractiontest.Accept))

	s.Run(0, "run", "plan/p", "--dry-run")
	s.Run(0, "run", "plan/p")
	s.Run(0, "run", "plan/p") // which finds nothing new
	s.Run(0, "sync", repository, "--as", "example.com/ada/data")
	s.Run(0, "run", "plan/catalogue")
	s.Run(3, "import", s.File("jobs.csv", "job_id,name,salary_min\nk,Waiter,1\nl,Baker,much\n"))
	s.Click(token, "/files", "Merge again")

	s.Run(0, "run", "audience/a", "--dry-run")
	s.Run(0, "run", "audience/a")
	s.Run(0, "retract", testbed.Value[string](t, s.DB, `select uri from sluice.archive where name like '%/job.zip'`), "--yes")
	s.Run(3, "run", "audience/a")
	s.Run(0, "approve", newest())

	s.Run(1, "run", "flow/夜间")
	s.Start("run", "task/filled").Wait()
	s.Run(0, "task", "enqueue", "say")
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0")
	s.Run(1, "runs", "retry", testbed.Value[string](t, s.DB, `select id from sluice.run where resource = 'enqueue/fragile'`))
	s.Click(token, "/resources/channel/inbox", "Send a test")

	s.Run(0, "run", "pipeline/replica")
	s.Run(0, "rejected", "replay", "pipeline/replica")
	s.Run(0, "run", "pipeline/gone")
	s.Run(0, "delete", "pipeline/gone")

	task := reviewtest.ReviewableByForms(s, token, extractiontest.Entity("company", "Acme", ""), extractiontest.Entity("company", "Beta", ""))
	s.Click(token, "/graph/tasks/"+task+"/review", "Approve")
	s.Click(token, "/graph/tasks/"+task+"/publish", "Publish")

	testbed.UntilSQL(t, s.DB, `select not exists (select from sluice.run where end_datetime is null)`)
	s.Process.Signal(syscall.SIGTERM)
	s.Process.Wait()
	s.URL = s.Start("server", "--listen", "127.0.0.1:0").Logged("listening url=")
	return s, token
}

var (
	typeList   = regexp.MustCompile(`(?s)<datalist id="types">.*?</datalist>`)
	typeOption = regexp.MustCompile(`<option value="([^"]*)"`)
	quotedWord = regexp.MustCompile(`'(\w+)'`)
)

// requireEveryKindHasRun fails for a task type or a runnable kind that siteWithEveryKindOfRun leaves out.
func requireEveryKindHasRun(s *webtest.Site, token string) {
	t := s.T
	var types, kinds []string
	for _, found := range typeOption.FindAllStringSubmatch(typeList.FindString(s.Rendered(token, "/tasks")), -1) {
		types = append(types, found[1])
	}
	require.ElementsMatch(t, types, testbed.Value[[]string](t, s.DB, `select distinct type from sluice.task`), "the task types")
	for _, kind := range testbed.JSON[resource.Schema](t, s.Run(0, "schema")).AllOf {
		if kind.Then.Properties["spec"].Properties["policy"] != nil {
			kinds = append(kinds, strings.ToLower(kind.If.Properties["kind"].Enum[0]))
		}
	}
	require.NotEmpty(t, kinds)
	require.Subset(t, testbed.Value[[]string](t, s.DB, `select distinct split_part(resource, '/', 1) from sluice.run`), kinds, "the kinds that run")
}

// pagesByRoute groups the pages that links lead to. It fails for a route that has none.
func pagesByRoute(s *webtest.Site, token string) map[string][]string {
	routes, pages := http.NewServeMux(), map[string][]string{}
	var shown []string
	for _, pattern := range unconnected().Console().Patterns() {
		if strings.HasPrefix(pattern, "GET ") {
			routes.Handle(pattern, http.NotFoundHandler())
			shown = append(shown, pattern)
		}
	}
	// Only forms lead to these.
	unlinked := []string{"/sign-in", "/export?subject=job&format=csv", "/rejected/export?type=job&format=csv", "/pipelines/replica/rejected"}
	for _, page := range append(s.LinkedPages(token), unlinked...) {
		// A link out of the console, as to the data endpoints' description, has no pattern.
		if _, pattern := routes.Handler(httptest.NewRequestWithContext(s.T.Context(), http.MethodGet, page, nil)); pattern != "" {
			pages[pattern] = append(pages[pattern], page)
		}
	}
	require.ElementsMatch(s.T, shown, slices.Collect(maps.Keys(pages)), "the routes that have a page")
	return pages
}

// allowed lists the values that a column's check constraint allows.
func allowed(s *webtest.Site, table, column string) (values []string) {
	check := testbed.Value[string](s.T, s.DB, `select pg_get_constraintdef(oid) from pg_constraint where conname = ?`, table+"_"+column+"_check")
	for _, found := range quotedWord.FindAllStringSubmatch(check, -1) {
		values = append(values, found[1])
	}
	require.NotEmpty(s.T, values)
	return values
}

// The states come from the schema, so one that is added is rendered too.
func TestEveryPageShowsEveryKindOfRunInEveryState(t *testing.T) {
	t.Parallel()
	s, token := siteWithEveryKindOfRun(t)
	requireEveryKindHasRun(s, token)
	pages := pagesByRoute(s, token)
	first := func(routes ...string) (found []string) {
		for _, route := range routes {
			found = append(found, pages["GET "+route][0])
		}
		return found
	}
	render := func(paths ...[]string) {
		for _, path := range slices.Concat(paths...) {
			s.Rendered(token, path)
		}
	}
	query := func(sql string) []string { return testbed.Value[[]string](t, s.DB, sql) }
	runs := query(`select '/runs/' || id from sluice.run`)
	lists := first("/{$}", "/runs", "/resources", "/audiences", "/audiences/{name}", "/schedules", "/schedules/{kind}/{name}", "/pipelines", "/pipelines/{name}")
	editors := query(`select distinct on (kind) '/resources/' || key from sluice.resource where key in (select lower(resource) from sluice.run)`)
	tasks := query(`select distinct on (type) '/tasks/' || id from sluice.task`)

	for _, status := range allowed(s, "task", "status") {
		testbed.Exec(t, s.DB, `update sluice.task set status = ?0, unique_key = null, outcome = ?1`, status,
			map[string]*models.Outcome{"FINISHED": new(models.OK), "FINISHED_BUT_ERROR": new(models.Failed)}[status])
		render(tasks, first("/{$}", "/tasks", "/runs/{id}", "/runs/{id}/logs"))
	}
	for _, state := range allowed(s, "archive", "state") {
		testbed.Exec(t, s.DB, `update sluice.archive set state = ?`, state)
		render(first("/{$}", "/files", "/rejected"))
	}
	for _, status := range allowed(s, "kg_task", "status") {
		testbed.Exec(t, s.DB, `update sluice.kg_task set status = ?`, status)
		render(first("/{$}", "/graph", "/graph/tasks/{id}", "/graph/tasks/{id}/mentions", "/graph/tasks/{id}/review"))
	}
	for _, state := range allowed(s, "selection", "state") {
		testbed.Exec(t, s.DB, `update sluice.selection set state = ?`, state)
		render(query(`select '/runs/' || run_id from sluice.selection`), first("/{$}", "/runs", "/audiences", "/audiences/{name}"))
	}
	// A run counts nothing until a task commits, and a task may fail before it does.
	for _, change := range []string{`select`, `update sluice.run set dry_run = not dry_run`, `update sluice.run set counters = '{}', dry_run = false; delete from sluice.selection`} {
		testbed.Exec(t, s.DB, change)
		for _, status := range allowed(s, "run", "status") {
			testbed.Exec(t, s.DB, `update sluice.run set status = ?, lane = null, end_datetime = case when ? then now() end`, status, models.RunStatus(status).Ended())
			render(runs, lists, editors)
		}
	}
}
