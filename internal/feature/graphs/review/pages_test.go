package review_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

var entity, relation = extractiontest.Entity, extractiontest.Relation

// oddJob sorts before the other jobs.
const oddJob = "A `cook's` " + webtest.Markup

// postings make, in this order, three companies, two jobs, two skills and five relations.
var postings = []string{
	entity("company", "Acme Corp", `, "properties": {"city": "Oslo", "staff": 120}, "evidence": "Acme Corp is hiring in Oslo."`),
	entity("company", "ACME corp", `, "evidence": {"page": 2}`),
	entity("company", "Acme Inc", fmt.Sprintf(`, "properties": {%[1]q: %[1]q}, "evidence": %[1]q`, webtest.Markup)),
	entity("company", "Nobody", ""),
	entity("job", oddJob, ""),
	entity("job", "Backend engineer", `, "evidence": "后端工程师，熟悉 Go 和 SQL"`),
	entity("skill", "Go", ""), entity("skill", "SQL", ""), entity("person", webtest.Markup, ""),
	relation("company", "Acme Corp", "posts", "job", "Backend engineer", `, "evidence": "Acme Corp seeks a backend engineer."`),
	relation("company", "Acme Inc", "posts", "job", oddJob, ""),
	relation("company", "Nobody", "posts", "job", "Backend engineer", ""),
	relation("job", "Backend engineer", "requires", "skill", "Go", ""),
	relation("job", "Backend engineer", "requires", "skill", "SQL", ""),
}

// decisions are the first letters of the candidates' statuses, in the queue's order.
func decisions(s *webtest.Site, task string) string {
	return testbed.Value[string](s.T, s.DB, `
		select string_agg(left(status, 1), '' order by number) from (
			select task_id, number, status from sluice.kg_entity_candidate union all select task_id, number, status from sluice.kg_relation_candidate) candidates
		where task_id = ?`, task)
}

func TestSlowAReviewerTakesAnExtractionToTheGraphByKeyboard(t *testing.T) {
	t.Parallel()
	s, b := reviewtest.NewSite(t), browsertest.New(t, "a status of 409")
	b.Open(s.SignInLink())
	b.Press(`nav [href="/graph"]`)
	b.Sees("main", "No graph tasks yet")
	b.Press(`[href="/graph/new-task"]`)
	b.Enter("[name=input]", `{"city": "Oslo"}`)
	b.Press("#create")
	b.Press("#start")
	b.Sees("#status", "Extracting")
	task := reviewtest.AnswerWith(s, postings...)
	b.Sees("#status", "Ready for review")
	b.Sees(".notice:not([hidden])", "left out: 1")
	b.Press("#group")
	b.Sees(".current", "Acme Corp is hiring in Oslo.")

	b.Type("a")
	b.Sees("#outcome", "Approved · Acme Corp")
	b.Sees(".current .evidence", webtest.Markup)
	b.Type("m")
	b.Sees("h1", "Merge into")
	b.Sees(".current", "Acme Corp")
	b.Type("\r")
	b.Sees("#tally", "Merged 1")
	b.Sees(".current", "Nobody")

	b.Type("rar") // faster than the server answers
	b.Sees("#outcome", "Rejected · Backend engineer")
	assert.Equal(t, "amrarppppppp", decisions(s, task))
	b.Type("z")
	b.Sees(".current", "Backend engineer")
	b.Type("jxxkka")
	b.Sees("#outcome", "Approved · 2 candidates")
	assert.Equal(t, "amrapaappppp", decisions(s, task))
	b.Type("Xa")
	b.Sees("#queue", "All is decided")

	b.Press(`#tally [href$="merged"]`)
	b.Sees(".current", "Acme Inc")
	b.Type("a")
	b.Sees("#outcome .error", "is merged into")
	b.Type("p")
	b.Sees(".blocks", "Nobody is rejected.")
	b.Until(`!document.querySelector("#confirm")`)
	b.Press(".blocks [name=reject]")
	b.Until(`!document.querySelector(".blocks") && [...document.querySelectorAll(".impact .good")].map(e => e.innerText).join() === "5,4"`)
	b.Press("#confirm")
	b.Sees("#status", "Published")

	b.Press("#explore")
	b.Sees("#targets", "In sync")
	assert.Equal(t, 4, testbed.Value[int](t, s.DB, `select count(*) from graph_edge`))
	b.Enter("[name=name]", "backend\r")
	b.Until(`document.querySelectorAll("tbody tr").length === 1`)
	b.Press("tbody a")
	b.Until(`[...document.querySelectorAll(".star a .name")].map(e => e.textContent).join() === "Acme Corp,Go,SQL"`)
	b.Press(".star a")
	b.Sees("h1", "Acme Corp")
	b.Sees(".facts", webtest.Markup)
	b.Press(".star a")
	b.Sees("h1", oddJob)
}

func TestTheQueueWorksWithPlainForms(t *testing.T) {
	t.Parallel()
	s := reviewtest.NewSite(t)
	token := s.Token("operator")
	records := []string{entity("company", "Acme", ""), entity("company", "Bolt", "")}
	for i := range 60 {
		records = append(records, entity("skill", fmt.Sprintf("skill %02d", i), ""))
	}
	task := reviewtest.ReviewableByForms(s, token, records...)
	page := "/graph/tasks/" + task
	post := func(want int, path string, form url.Values) string {
		status, shown := s.Fetch(token, path, form)
		require.Equal(t, want, status, shown)
		return shown
	}

	assert.Contains(t, post(422, page+"/review", url.Values{"verb": {"approve"}}), "Select some candidates first.")
	assert.Equal(t, strings.Repeat("p", 62), decisions(s, task))
	shown := post(200, page+"/review", url.Values{"reject": {task + "-2"}, "ids": {task + "-3"}})
	assert.Contains(t, shown, "Rejected · Bolt")
	assert.Contains(t, shown, `rel="next"`)
	post(200, page+"/review", url.Values{"verb": {"approve"}, "ids": {task + "-1", task + "-3"}})
	shown = post(200, page+"/review?code=skill&name=skill+5&after=55", url.Values{"all": {"approve"}})
	assert.Contains(t, shown, "Approved · 10 candidates")
	assert.Equal(t, "ara"+strings.Repeat("p", 49)+strings.Repeat("a", 10), decisions(s, task))

	nodes := func(count int) { testbed.UntilSQL(t, s.DB, fmt.Sprintf(`select count(*) = %d from graph_node`, count)) }
	s.Click(token, page+"/publish", "Publish")
	nodes(12)
	assert.Contains(t, post(409, page+"/review", url.Values{"reopen": {task + "-1"}}), "is published")
	testbed.Exec(t, s.DB, `delete from graph_node`)
	s.Click(token, "/graph/nodes", "Sync now")
	s.Click(token, "/graph/nodes", "Rebuild")
	nodes(12)

	later := reviewtest.ReviewableByForms(s, token, entity("company", "Acme Ltd", ""))
	assert.Contains(t, s.Click(token, "/graph/tasks/"+later+"/merge?ids="+later+"-1", "Merge into this"), "→ Acme<")

	assert.Contains(t, s.Click(token, page+"/rollback", "Roll back"), "In review")
	nodes(0)
	assert.Contains(t, s.Click(token, page+"/revoke", "Revoke"), "It is revoked.")
	assert.Contains(t, post(200, "/graph/trail", nil), "12 removed")
	_, shown = s.Fetch(s.Token("admin"), "/audit", nil)
	assert.Contains(t, shown, "12 removed")
}

func TestAGraphTaskThatIsRefusedKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := reviewtest.NewSite(t)
	token := s.Token("operator")
	status, shown := s.Fetch(token, "/graph/tasks", url.Values{"extractor": {"postings"}, "entity": {"job"}, "input": {webtest.Markup}})
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, shown, "the input is not JSON")
	assert.Contains(t, shown, html.EscapeString(webtest.Markup))
	assert.Equal(t, 1, strings.Count(shown, " checked"))

	_, shown = s.Fetch(token, "/graph/tasks", url.Values{"extractor": {"postings"}, "entity": {"job"}, "start": {"1"}})
	assert.Contains(t, shown, "kg_task.start")
	assert.Equal(t, "{job}{}", testbed.Value[string](t, s.DB, `select ext_entity_codes::text || ext_relation_codes::text from sluice.kg_task`))
}

func TestNoLinkLeadsATenantOutOfItsGraph(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up", extractiontest.Env)
	guest := s.Token("admin", "--tenant", "north")
	empty := s.Crawl(guest)
	_, shown := s.Fetch(guest, "/", nil)
	assert.Contains(t, shown, "Ask an admin to add one.")
	assert.NotContains(t, shown, "/queues/")

	s.Apply(0, extractiontest.Serve(t, "", extractiontest.Accept))
	for _, token := range []string{guest, s.Token("admin")} {
		page := "/graph/tasks/" + reviewtest.ReviewableByForms(s, token, postings[2], postings[4], postings[8], postings[10])
		s.Click(token, page+"/review", "Approve all 3 pending")
		s.Click(token, page+"/publish", "Publish")
		reviewtest.ReviewableByForms(s, token, postings[2])
	}
	for _, token := range []string{guest, s.Token("viewer", "--tenant", "north"), s.Token("admin")} {
		assert.Greater(t, s.Crawl(token), 4*empty)
	}
}
