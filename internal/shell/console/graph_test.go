package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

var entity, relation = extractiontest.Entity, extractiontest.Relation

// oddJob sorts before the other jobs.
const oddJob = "A `cook's` " + markup

// postings make, in this order, three companies, two jobs, two skills and five relations.
var postings = []string{
	entity("company", "Acme Corp", `, "properties": {"city": "Oslo", "staff": 120}, "evidence": "Acme Corp is hiring in Oslo."`),
	entity("company", "ACME corp", `, "evidence": {"page": 2}`),
	entity("company", "Acme Inc", fmt.Sprintf(`, "properties": {%[1]q: %[1]q}, "evidence": %[1]q`, markup)),
	entity("company", "Nobody", ""),
	entity("job", oddJob, ""),
	entity("job", "Backend engineer", `, "evidence": "后端工程师，熟悉 Go 和 SQL"`),
	entity("skill", "Go", ""), entity("skill", "SQL", ""), entity("person", markup, ""),
	relation("company", "Acme Corp", "posts", "job", "Backend engineer", `, "evidence": "Acme Corp seeks a backend engineer."`),
	relation("company", "Acme Inc", "posts", "job", oddJob, ""),
	relation("company", "Nobody", "posts", "job", "Backend engineer", ""),
	relation("job", "Backend engineer", "requires", "skill", "Go", ""),
	relation("job", "Backend engineer", "requires", "skill", "SQL", ""),
}

func graphSite(t *testing.T) *site {
	s := newSite(t, extractiontest.Env)
	s.apply(extractiontest.Serve(t, "", extractiontest.Accept))
	return s
}

// answer has the extractor finish the task that is running, and returns that task's id.
func (s *site) answer(records ...string) string {
	testbed.UntilSQL(s.t, s.DB, `select exists (select from sluice.kg_task where status = 'running')`)
	task := testbed.Value[string](s.t, s.DB, `select id from sluice.kg_task where status = 'running'`)
	body := fmt.Sprintf(`{"external_task_id": "x%s", "status": "finished", "records": [%s]}`, task, strings.Join(records, ","))
	for _, name := range []string{"status", "extract"} {
		request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/api/callback/"+name, strings.NewReader(body))
		require.NoError(s.t, err)
		request.Header, request.Close = extractiontest.Signed(extractiontest.Secret, time.Now(), body), true
		response, err := http.DefaultClient.Do(request)
		require.NoError(s.t, err)
		require.NoError(s.t, response.Body.Close())
		require.Equal(s.t, http.StatusOK, response.StatusCode, name)
	}
	return task
}

// reviewable takes records as far as their candidates, and returns the task's id.
func (s *site) reviewable(token string, records ...string) string {
	status, shown := s.fetch(token, "/graph/tasks", url.Values{
		"extractor": {"postings"}, "entity": {"company", "job", "skill"}, "relation": {"posts", "requires"},
	})
	require.Equal(s.t, http.StatusOK, status, shown)
	s.click(token, "/graph/tasks/"+testbed.Value[string](s.t, s.DB, `select id from sluice.kg_task where status = 'created'`), "Start")
	task := s.answer(records...)
	s.click(token, "/graph/tasks/"+task, "Begin the review")
	return task
}

// decisions are the first letters of the candidates' statuses, in the queue's order.
func (s *site) decisions(task string) string {
	return testbed.Value[string](s.t, s.DB, `
		select string_agg(left(status, 1), '' order by number) from (
			select task_id, number, status from sluice.kg_entity_candidate union all select task_id, number, status from sluice.kg_relation_candidate) candidates
		where task_id = ?`, task)
}

func (b *browser) types(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

func TestSlowAReviewerTakesAnExtractionToTheGraphByKeyboard(t *testing.T) {
	t.Parallel()
	s, b := graphSite(t), newBrowser(t, "a status of 409")
	b.open(s.signIn)
	b.press(`nav [href="/graph"]`)
	b.sees("main", "No graph tasks yet")
	b.press(`[href="/graph/new-task"]`)
	b.enter("[name=input]", `{"city": "Oslo"}`)
	b.press("#create")
	b.press("#start")
	b.sees("#status", "Extracting")
	task := s.answer(postings...)
	b.sees("#status", "Ready for review")
	b.sees(".notice:not([hidden])", "left out: 1")
	b.press("#group")
	b.sees(".current", "Acme Corp is hiring in Oslo.")

	b.types("a")
	b.sees("#outcome", "Approved · Acme Corp")
	b.sees(".current .evidence", markup)
	b.types("m")
	b.sees("h1", "Merge into")
	b.sees(".current", "Acme Corp")
	b.types("\r")
	b.sees("#tally", "Merged 1")
	b.sees(".current", "Nobody")

	b.types("rar") // faster than the server answers
	b.sees("#outcome", "Rejected · Backend engineer")
	assert.Equal(t, "amrarppppppp", s.decisions(task))
	b.types("z")
	b.sees(".current", "Backend engineer")
	b.types("jxxkka")
	b.sees("#outcome", "Approved · 2 candidates")
	assert.Equal(t, "amrapaappppp", s.decisions(task))
	b.types("Xa")
	b.sees("#queue", "All is decided")

	b.press(`#tally [href$="merged"]`)
	b.sees(".current", "Acme Inc")
	b.types("a")
	b.sees("#outcome .error", "is merged into")
	b.types("p")
	b.sees(".blocks", "Nobody is rejected.")
	b.until(`!document.querySelector("#confirm")`)
	b.press(".blocks [name=reject]")
	b.until(`!document.querySelector(".blocks") && [...document.querySelectorAll(".impact .good")].map(e => e.innerText).join() === "5,4"`)
	b.press("#confirm")
	b.sees("#status", "Published")

	b.press("#explore")
	b.sees("#targets", "In sync")
	assert.Equal(t, 4, testbed.Value[int](t, s.DB, `select count(*) from graph_edge`))
	b.enter("[name=name]", "backend\r")
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	b.press("tbody a")
	b.until(`[...document.querySelectorAll(".star a .name")].map(e => e.textContent).join() === "Acme Corp,Go,SQL"`)
	b.press(".star a")
	b.sees("h1", "Acme Corp")
	b.sees(".facts", markup)
	b.press(".star a")
	b.sees("h1", oddJob)
}

func TestTheQueueWorksWithPlainForms(t *testing.T) {
	t.Parallel()
	s := graphSite(t)
	token := s.token("operator")
	records := []string{entity("company", "Acme", ""), entity("company", "Bolt", "")}
	for i := range 60 {
		records = append(records, entity("skill", fmt.Sprintf("skill %02d", i), ""))
	}
	task := s.reviewable(token, records...)
	page := "/graph/tasks/" + task
	post := func(want int, path string, form url.Values) string {
		status, shown := s.fetch(token, path, form)
		require.Equal(t, want, status, shown)
		return shown
	}

	assert.Contains(t, post(422, page+"/review", url.Values{"verb": {"approve"}}), "Select some candidates first.")
	assert.Equal(t, strings.Repeat("p", 62), s.decisions(task))
	shown := post(200, page+"/review", url.Values{"reject": {task + "-2"}, "ids": {task + "-3"}})
	assert.Contains(t, shown, "Rejected · Bolt")
	assert.Contains(t, shown, `rel="next"`)
	post(200, page+"/review", url.Values{"verb": {"approve"}, "ids": {task + "-1", task + "-3"}})
	shown = post(200, page+"/review?code=skill&name=skill+5&after=55", url.Values{"all": {"approve"}})
	assert.Contains(t, shown, "Approved · 10 candidates")
	assert.Equal(t, "ara"+strings.Repeat("p", 49)+strings.Repeat("a", 10), s.decisions(task))

	nodes := func(count int) { testbed.UntilSQL(t, s.DB, fmt.Sprintf(`select count(*) = %d from graph_node`, count)) }
	s.click(token, page+"/publish", "Publish")
	nodes(12)
	assert.Contains(t, post(409, page+"/review", url.Values{"reopen": {task + "-1"}}), "is published")
	testbed.Exec(t, s.DB, `delete from graph_node`)
	s.click(token, "/graph/nodes", "Sync now")
	s.click(token, "/graph/nodes", "Rebuild")
	nodes(12)

	later := s.reviewable(token, entity("company", "Acme Ltd", ""))
	assert.Contains(t, s.click(token, "/graph/tasks/"+later+"/merge?ids="+later+"-1", "Merge into this"), "→ Acme<")

	assert.Contains(t, s.click(token, page+"/rollback", "Roll back"), "In review")
	nodes(0)
	assert.Contains(t, s.click(token, page+"/revoke", "Revoke"), "It is revoked.")
	assert.Contains(t, post(200, "/graph/trail", nil), "12 removed")
	_, shown = s.fetch(s.token("admin"), "/audit", nil)
	assert.Contains(t, shown, "12 removed")
}

func TestAGraphTaskThatIsRefusedKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := graphSite(t)
	token := s.token("operator")
	status, shown := s.fetch(token, "/graph/tasks", url.Values{"extractor": {"postings"}, "entity": {"job"}, "input": {markup}})
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, shown, "the input is not JSON")
	assert.Contains(t, shown, html.EscapeString(markup))
	assert.Equal(t, 1, strings.Count(shown, " checked"))

	_, shown = s.fetch(token, "/graph/tasks", url.Values{"extractor": {"postings"}, "entity": {"job"}, "start": {"1"}})
	assert.Contains(t, shown, "kg_task.start")
	assert.Equal(t, "{job}{}", testbed.Value[string](t, s.DB, `select ext_entity_codes::text || ext_relation_codes::text from sluice.kg_task`))
}

func TestNoLinkLeadsATenantOutOfItsGraph(t *testing.T) {
	t.Parallel()
	s := newSite(t, extractiontest.Env)
	guest := s.token("admin", "--tenant", "north")
	empty := s.crawl(guest)
	_, shown := s.fetch(guest, "/", nil)
	assert.Contains(t, shown, "Ask an admin to add one.")
	assert.NotContains(t, shown, "/queues/")

	s.apply(extractiontest.Serve(t, "", extractiontest.Accept))
	for _, token := range []string{guest, s.token("admin")} {
		page := "/graph/tasks/" + s.reviewable(token, postings[2], postings[4], postings[8], postings[10])
		s.click(token, page+"/review", "Approve all 3 pending")
		s.click(token, page+"/publish", "Publish")
		s.reviewable(token, postings[2])
	}
	for _, token := range []string{guest, s.token("viewer", "--tenant", "north"), s.token("admin")} {
		assert.Greater(t, s.crawl(token), 4*empty)
	}
}
