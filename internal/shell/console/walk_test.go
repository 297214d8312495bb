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
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func jobsFile(s *webtest.Site) string {
	rows := []sample.Row{{"job_id": "odd/one?", "name": webtest.Markup, "publish_datetime": time.Now().AddDate(0, 0, 3).Format(time.DateOnly)}}
	for i := range 20 {
		rows = append(rows, sample.Row{
			"job_id": fmt.Sprint("job-", i), "name": []string{"厨师", "Go"}[i%2], "salary_min": fmt.Sprint(1000 * i),
			"location_name": []string{"北京", "北京", "上海", "上海", "成都"}[i%5],
		})
	}
	content, err := sample.Workbook(record.Job, rows...)
	require.NoError(s.T, err)
	return s.File("jobs.xlsx", string(content))
}

// counts waits for the builder's live count.
func counts(b *browsertest.Browser, count string) {
	b.Until(`document.querySelector("#preview:not([aria-busy]) #count")?.innerText === %q`, count)
	b.Until(`(sample => sample.scrollWidth <= sample.clientWidth)(document.querySelector("#preview .scroll"))`)
}

func asksBeforeLeaving(b *browsertest.Browser, asks bool) {
	b.Until(`!dispatchEvent(new Event("beforeunload", {cancelable: true})) === %t`, asks)
}

func TestSlowAnOwnerUploadsBuildsRunsAndApproves(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	b.Open(s.URL + "/files")
	b.Press(`[lang="zh-Hans"]`)
	b.Sees("label", "令牌")
	b.Enter("[name=token]", s.Token("operator")+"\r")
	b.Sees("main", "还没有文件")
	b.Press(`[value="en"]`)
	b.Sees("main", "No files yet")

	b.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{jobsFile(s)}))
	b.Press("#upload")
	b.Sees("#status", "Succeeded")
	b.Sees(".stats", "21")
	b.Press(`nav [href="/jobs"]`)
	b.Sees("tbody a", webtest.Markup)
	b.Press("tbody a")
	b.Sees("h1", webtest.Markup)

	b.Open(s.URL + "/new-audience")
	b.Enter("#name", "cooks")
	b.Enter(id("r.0.v0"), "厨")
	counts(b, "10")
	b.Press(id("r.add-group"))
	b.Until(`document.activeElement.id === "r.1.0.field"`)
	b.Set(id("r.1.0.field"), "location_name")
	b.Set(id("r.1.0.operator"), "in")
	b.Enter(id("r.1.0.v0"), "北京，成都")
	counts(b, "6")
	b.Press(id("r.1.add"))
	b.Set(id("r.1.1.field"), "salary_min")
	b.Set(id("r.1.1.operator"), ">=")
	b.Enter(id("r.1.1.v0"), "12000")
	counts(b, "8")
	b.Press(id("onEnter.add"))
	b.Enter(id("onEnter.0.tag"), "cook")
	b.Press(id("onLeave.add"))
	b.Set("#every", "week")
	b.Set("#weekday", "5")
	b.Enter("#maxLeft", "2")
	b.Press("#save-and-run")
	b.Sees("#status", "Succeeded")
	tagged := func() int { return testbed.Value[int](t, s.DB, `select count(*) from job_tag`) }
	assert.Equal(t, 8, tagged())
	assert.JSONEq(t, `{"dataset": "jobs", "rule": {"combinator": "and", "rules": [
			{"field": "name", "operator": "contains", "value": "厨"},
			{"combinator": "or", "rules": [
				{"field": "location_name", "operator": "in", "value": ["北京", "成都"]}, {"field": "salary_min", "operator": ">=", "value": 12000}]}]},
		"onEnter": [{"action": "tag", "with": {"tag": "cook"}}], "onLeave": [{"action": "untag", "with": {"tag": "cook"}}],
		"hold": {"maxLeft": "2"}, "schedule": {"cron": "0 9 * * 5", "timezone": "Asia/Shanghai"}}`,
		testbed.Value[string](t, s.DB, `select spec::text from sluice.resource`))

	b.Press("h1 a")
	b.Focus(id("r.1.match"))
	asksBeforeLeaving(b, false)
	b.Set(id("r.1.match"), "not or")
	asksBeforeLeaving(b, true)
	counts(b, "2")
	b.Press("#save-and-run")
	b.Sees("#status", "Held")
	b.Sees(".decision", "2 would enter, and 8 would leave")
	b.Sees(".members a", "厨师")
	assert.Equal(t, 8, tagged())
	b.Press("#approve")
	b.Sees("#status", "Succeeded")
	assert.Equal(t, 2, tagged())
}

func TestSlowAnOperatorFindsAFailureAndRetriesIt(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0")
	b.Open(s.SignInLink())
	b.Sees(".troubles", webtest.Markup)
	b.Press(".troubles .button")
	b.Press(".lines a")
	b.Sees("pre.error", webtest.Markup)

	testbed.Exec(t, s.DB, `create table mended ()`)
	b.Press("#retry")
	b.Sees("#status", "Finished")
	b.Press(`nav [href="/"]`)
	b.Sees(".verdict", "All is well")

	b.Press(`[value="zh-Hans"]`)
	b.Sees(".verdict", "一切正常")
	b.Press(`[value="dark"]`)
	b.Until(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.Press(`[action="/sign-out"] button`)
	b.Sees("label", "令牌")
}

func id(name string) string { return fmt.Sprintf("[id=%q]", name) }
