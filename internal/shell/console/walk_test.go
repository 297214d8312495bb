package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

func (s *site) workbook() string {
	rows := []sample.Row{{"job_id": "odd/one?", "name": markup, "publish_datetime": time.Now().AddDate(0, 0, 3).Format(time.DateOnly)}}
	for i := range 20 {
		rows = append(rows, sample.Row{
			"job_id": fmt.Sprint("job-", i), "name": []string{"厨师", "Go"}[i%2], "salary_min": fmt.Sprint(1000 * i),
			"location_name": []string{"北京", "北京", "上海", "上海", "成都"}[i%5],
		})
	}
	content, err := sample.Workbook(record.Job, rows...)
	require.NoError(s.t, err)
	return s.write("jobs.xlsx", content)
}

// counts waits for the builder's live count.
func (b *browser) counts(count string) {
	b.t.Helper()
	b.until(`document.querySelector("#preview:not([aria-busy]) #count")?.innerText === %q`, count)
	b.until(`(sample => sample.scrollWidth <= sample.clientWidth)(document.querySelector("#preview .scroll"))`)
}

func (b *browser) asksBeforeLeaving(asks bool) {
	b.t.Helper()
	b.until(`!dispatchEvent(new Event("beforeunload", {cancelable: true})) === %t`, asks)
}

func TestSlowAnOwnerUploadsBuildsRunsAndApproves(t *testing.T) {
	t.Parallel()
	s, b := newSite(t), newBrowser(t)
	b.open(s.url + "/files")
	b.press(`[lang="zh-Hans"]`)
	b.sees("label", "令牌")
	b.enter("[name=token]", s.token("operator")+"\r")
	b.sees("main", "还没有文件")
	b.press(`[value="en"]`)
	b.sees("main", "No files yet")

	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{s.workbook()}))
	b.press("#upload")
	b.sees("#status", "Succeeded")
	b.sees(".stats", "21")
	b.press(`nav [href="/jobs"]`)
	b.sees("tbody a", markup)
	b.press("tbody a")
	b.sees("h1", markup)

	b.open(s.url + "/new-audience")
	b.enter("#name", "cooks")
	b.enter(id("r.0.v0"), "厨")
	b.counts("10")
	b.press(id("r.add-group"))
	b.until(`document.activeElement.id === "r.1.0.field"`)
	b.set(id("r.1.0.field"), "location_name")
	b.set(id("r.1.0.operator"), "in")
	b.enter(id("r.1.0.v0"), "北京，成都")
	b.counts("6")
	b.press(id("r.1.add"))
	b.set(id("r.1.1.field"), "salary_min")
	b.set(id("r.1.1.operator"), ">=")
	b.enter(id("r.1.1.v0"), "12000")
	b.counts("8")
	b.press(id("onEnter.add"))
	b.enter(id("onEnter.0.tag"), "cook")
	b.press(id("onLeave.add"))
	b.set("#every", "week")
	b.set("#weekday", "5")
	b.enter("#maxLeft", "2")
	b.press("#save-and-run")
	b.sees("#status", "Succeeded")
	tagged := func() int { return testbed.Value[int](t, s.DB, `select count(*) from job_tag`) }
	assert.Equal(t, 8, tagged())
	assert.JSONEq(t, `{"dataset": "jobs", "rule": {"combinator": "and", "rules": [
			{"field": "name", "operator": "contains", "value": "厨"},
			{"combinator": "or", "rules": [
				{"field": "location_name", "operator": "in", "value": ["北京", "成都"]}, {"field": "salary_min", "operator": ">=", "value": 12000}]}]},
		"onEnter": [{"action": "tag", "with": {"tag": "cook"}}], "onLeave": [{"action": "untag", "with": {"tag": "cook"}}],
		"hold": {"maxLeft": "2"}, "schedule": {"cron": "0 9 * * 5", "timezone": "Asia/Shanghai"}}`,
		testbed.Value[string](t, s.DB, `select spec::text from sluice.resource`))

	b.press("h1 a")
	b.focus(id("r.1.match"))
	b.asksBeforeLeaving(false)
	b.set(id("r.1.match"), "not or")
	b.asksBeforeLeaving(true)
	b.counts("2")
	b.press("#save-and-run")
	b.sees("#status", "Held")
	b.sees(".decision", "2 would enter, and 8 would leave")
	b.sees(".members a", "厨师")
	assert.Equal(t, 8, tagged())
	b.press("#approve")
	b.sees("#status", "Succeeded")
	assert.Equal(t, 2, tagged())
}

func TestSlowAnOperatorFindsAFailureAndRetriesIt(t *testing.T) {
	t.Parallel()
	s, b := newSite(t), newBrowser(t)
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0")
	b.open(s.signIn)
	b.sees(".troubles", markup)
	b.press(".troubles .button")
	b.press(".lines a")
	b.sees("pre.error", markup)

	testbed.Exec(t, s.DB, `create table mended ()`)
	b.press("#retry")
	b.sees("#status", "Finished")
	b.press(`nav [href="/"]`)
	b.sees(".verdict", "All is well")

	b.press(`[value="zh-Hans"]`)
	b.sees(".verdict", "一切正常")
	b.press(`[value="dark"]`)
	b.until(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.press(`[action="/sign-out"] button`)
	b.sees("label", "令牌")
}
