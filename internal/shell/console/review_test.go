package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func skills(count int) (records []string) {
	for i := range count {
		records = append(records, entity("skill", fmt.Sprint("skill ", i+1), ""))
	}
	return records
}

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

// later returns a function that submits the form with a label on a page as the page is now, with the fields of a button.
func (s *site) later(token, page, label string) func(status int, button ...string) string {
	_, shown := s.fetch(token, page, nil)
	for _, found := range postedForm.FindAllStringSubmatch(shown, -1) {
		if !regexp.MustCompile(`<button[^>]*>` + label).MatchString(found[0]) {
			continue
		}
		return func(want int, button ...string) string {
			form := url.Values{}
			for _, field := range hiddenInput.FindAllStringSubmatch(found[0], -1) {
				form.Add(field[1], html.UnescapeString(field[2]))
			}
			for i := 0; i < len(button); i += 2 {
				form.Add(button[i], button[i+1])
			}
			status, next := s.fetch(token, html.UnescapeString(found[1]), form)
			require.Equal(s.t, want, status, next)
			return next
		}
	}
	require.FailNow(s.t, page+" has no button "+label, shown)
	return nil
}

func TestAStalePageOverturnsNothingAndPublishesNoMoreThanItShowed(t *testing.T) {
	t.Parallel()
	s := graphSite(t)
	token := s.token("operator")
	task := s.reviewable(token, append(skills(3), entity("job", "Cook", ""), relation("job", "Cook", "requires", "skill", "skill 1", ""))...)
	page := "/graph/tasks/" + task
	id := func(number int) string { return fmt.Sprint(task, "-", number) }

	s.Run(0, "kg", "approve", id(2), id(5))
	queue, merge := s.later(token, page+"/review", "Approve"), s.later(token, page+"/merge?ids="+id(3), "Merge into this")
	blocked := s.later(token, page+"/publish", "Reject the relation")
	s.Run(0, "kg", "reject", id(1), id(2), id(3))
	s.Run(0, "kg", "reopen", id(5))
	assert.Contains(t, queue(http.StatusConflict, "approve", id(3)), "has rejected "+id(3))
	queue(http.StatusConflict, "reopen", id(2))
	queue(http.StatusConflict, "verb", "approve", "ids", id(3), "ids", id(4))
	queue(http.StatusConflict, "all", "approve")
	merge(http.StatusConflict, "into", id(4))
	blocked(http.StatusConflict, "approve", id(1))
	assert.Equal(t, "rrrpp", s.decisions(task))
	queue(http.StatusOK, "approve", id(4))

	publish := s.later(token, page+"/publish", "Publish")
	s.Run(0, "kg", "approve", id(3))
	assert.Contains(t, publish(http.StatusConflict), "changed after your preview")
	status, _ := s.fetch(token, page+"/publish", url.Values{})
	assert.Equal(t, http.StatusConflict, status, "a form without a preview")
	const published = `select count(*) from sluice.kg_entity_confirm where status = 'PUBLISHED'`
	assert.Zero(t, testbed.Value[int](t, s.DB, published))

	_, shown := s.fetch(token, page+"/publish", nil)
	s.doubleClick(token, page+"/publish", formOf(shown))
	assert.Equal(t, 2, testbed.Value[int](t, s.DB, published))
}

func TestEachFormOfTheGraphActsOnceOnADoubleClick(t *testing.T) {
	t.Parallel()
	s := graphSite(t)
	token := s.token("operator")
	twice := func(page, action string, fields url.Values) string {
		_, shown := s.fetch(token, page, nil)
		form := formOf(shown)
		for name, values := range fields {
			form[name] = values
		}
		return s.doubleClick(token, action, form)
	}
	page := twice("/graph/new-task", "/graph/tasks", url.Values{"entity": {"skill"}})
	twice(page, page+"/start", nil)
	task := s.answer(skills(2)...)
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
	s, b := graphSite(t), newBrowser(t, "a status of 409")
	task := s.reviewable(s.token("operator"), skills(6)...)
	b.open(s.signIn)
	b.open(s.url + "/graph/tasks/" + task + "/review?status=pending")
	b.sees(".current", "skill 1")

	// The second click lands on the button of the row that has moved up.
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](`(r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector("[name=approve]").getBoundingClientRect())`))
	require.NoError(t, err)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	b.until(`document.elementFromPoint(%f, %f).value === "%s-2"`, at[0], at[1], task)
	b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	b.sees("#outcome", "Approved · skill 1")
	assert.Equal(t, "appppp", s.decisions(task))

	b.types("a")
	b.until(`!document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", repeat: true, bubbles: true, cancelable: true}))`)
	b.sees("#outcome", "Approved · skill 2")
	assert.Equal(t, "aapppp", s.decisions(task))

	// A reviewer may change their own mind before the list is redrawn.
	b.until(`([..."akukr"].forEach(key => document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}))), true)`)
	b.sees("#outcome", "Rejected · skill 3")
	b.until(`!document.querySelector("#outcome .error")`)

	// Neither a key nor "Take back" overturns what somebody else has decided since.
	s.Run(0, "kg", "approve", task+"-3")
	b.types("z")
	b.sees("#outcome .error", "has approved "+task+"-3")
	b.sees(".current", "skill 4")
	s.Run(0, "kg", "reject", task+"-4")
	b.types("a")
	b.sees("#outcome .error", "has rejected "+task+"-4")
	assert.Equal(t, "aaarpp", s.decisions(task))
}
