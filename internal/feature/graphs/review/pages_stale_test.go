package review_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/feature/graphs/review/reviewtest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func skills(count int) (records []string) {
	for i := range count {
		records = append(records, entity("skill", fmt.Sprint("skill ", i+1), ""))
	}
	return records
}

func TestAStalePageOverturnsNothingAndPublishesNoMoreThanItShowed(t *testing.T) {
	t.Parallel()
	s := reviewtest.NewSite(t)
	token := s.Token("operator")
	task := reviewtest.ReviewableByForms(s, token, append(skills(3), entity("job", "Cook", ""), relation("job", "Cook", "requires", "skill", "skill 1", ""))...)
	page := "/graph/tasks/" + task
	id := func(number int) string { return fmt.Sprint(task, "-", number) }

	s.Run(0, "kg", "approve", id(2), id(5))
	queue, merge := s.Later(token, page+"/review", "Approve"), s.Later(token, page+"/merge?ids="+id(3), "Merge into this")
	blocked := s.Later(token, page+"/publish", "Reject the relation")
	s.Run(0, "kg", "reject", id(1), id(2), id(3))
	s.Run(0, "kg", "reopen", id(5))
	assert.Contains(t, queue(http.StatusConflict, "approve", id(3)), "has rejected "+id(3))
	queue(http.StatusConflict, "reopen", id(2))
	queue(http.StatusConflict, "verb", "approve", "ids", id(3), "ids", id(4))
	queue(http.StatusConflict, "all", "approve")
	merge(http.StatusConflict, "into", id(4))
	blocked(http.StatusConflict, "approve", id(1))
	assert.Equal(t, "rrrpp", decisions(s, task))
	queue(http.StatusOK, "approve", id(4))

	publish := s.Later(token, page+"/publish", "Publish")
	s.Run(0, "kg", "approve", id(3))
	assert.Contains(t, publish(http.StatusConflict), "changed after your preview")
	status, _ := s.Fetch(token, page+"/publish", url.Values{})
	assert.Equal(t, http.StatusConflict, status, "a form without a preview")
	const published = `select count(*) from sluice.kg_entity_confirm where status = 'PUBLISHED'`
	assert.Zero(t, testbed.Value[int](t, s.DB, published))

	_, shown := s.Fetch(token, page+"/publish", nil)
	s.DoubleClick(token, page+"/publish", webtest.FormOf(shown))
	assert.Equal(t, 2, testbed.Value[int](t, s.DB, published))
}

func TestEachFormOfTheGraphActsOnceOnADoubleClick(t *testing.T) {
	t.Parallel()
	s := reviewtest.NewSite(t)
	token := s.Token("operator")
	twice := func(page, action string, fields url.Values) string {
		_, shown := s.Fetch(token, page, nil)
		form := webtest.FormOf(shown)
		for name, values := range fields {
			form[name] = values
		}
		return s.DoubleClick(token, action, form)
	}
	page := twice("/graph/new-task", "/graph/tasks", url.Values{"entity": {"skill"}})
	twice(page, page+"/start", nil)
	task := reviewtest.AnswerWith(s, skills(2)...)
	twice(page, page+"/candidates", nil)
	twice(page+"/merge?ids="+task+"-1", page+"/merge", url.Values{"into": {task + "-2"}})
	s.Run(0, "kg", "approve", "--task", task)
	twice(page+"/publish", page+"/publish", nil)
	twice("/graph/nodes", "/graph/sync", nil)
	twice("/graph/nodes", "/graph/rebuild", nil)
	twice(page+"/rollback", page+"/rollback", nil)
	twice(page+"/revoke", page+"/revoke", nil)
	assert.Subset(t, testbed.Value[[]string](t, s.DB, `select action from sluice.audit_log group by action having count(*) = 1`), []string{
		"kg_task.create", "kg_task.start", "candidates.create", "review.merge", "publish", "sync.start", "rebuild", "rollback", "revoke",
	})
}

func TestSlowADoubleClickOrAHeldKeyDecidesOnOneCandidate(t *testing.T) {
	t.Parallel()
	s, b := reviewtest.NewSite(t), browsertest.New(t, "a status of 409")
	task := reviewtest.ReviewableByForms(s, s.Token("operator"), skills(6)...)
	b.Open(s.SignInLink())
	b.Open(s.URL + "/graph/tasks/" + task + "/review?status=pending")
	b.Sees(".current", "skill 1")

	// The second click lands on the button of the row that has moved up.
	x, y := b.Middle("[name=approve]")
	b.Do(chromedp.MouseClickXY(x, y))
	b.Until(`document.elementFromPoint(%f, %f).value === "%s-2"`, x, y, task)
	b.Do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	b.Sees("#outcome", "Approved · skill 1")
	assert.Equal(t, "appppp", decisions(s, task))

	b.Type("a")
	b.Until(`!document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", repeat: true, bubbles: true, cancelable: true}))`)
	b.Sees("#outcome", "Approved · skill 2")
	assert.Equal(t, "aapppp", decisions(s, task))

	// A reviewer may change their own mind before the list is redrawn.
	b.Until(`([..."akukr"].forEach(key => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))), true)`)
	b.Sees("#outcome", "Rejected · skill 3")
	b.Until(`!document.querySelector("#outcome .error")`)

	// Neither a key nor "Take back" overturns what somebody else has decided since.
	s.Run(0, "kg", "approve", task+"-3")
	b.Type("z")
	b.Sees("#outcome .error", "has approved "+task+"-3")
	b.Sees(".current", "skill 4")
	s.Run(0, "kg", "reject", task+"-4")
	b.Type("a")
	b.Sees("#outcome .error", "has rejected "+task+"-4")
	assert.Equal(t, "aaarpp", decisions(s, task))
}
