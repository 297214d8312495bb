package e2e_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/browsertest"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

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

	b.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{tablestest.JobsFile(s)}))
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

func id(name string) string { return fmt.Sprintf("[id=%q]", name) }

const served = `
{kind: Connection, name: crm, spec: {driver: postgres, url: "${secret:CRM}"}}
---
{kind: Pipeline, name: replica, spec: {source: crm, tables: [{from: leads}, {from: notes}]}}
---
{kind: Script, name: broken, spec: {sql: "selec '<img src=x>'"}}
---
kind: Endpoint
name: leads
spec: {path: /leads, sql: "select name from replica.leads where id = :id", params: [{name: id, type: integer}]}
`

func TestSlowARowGoesFromItsSourceToAnEndpointInTheBrowser(t *testing.T) {
	t.Parallel()
	crm := pipelinetest.New(t, connection.Postgres)
	crm.Exec(`create table leads (id int primary key, name text); create table notes (id int primary key, body text);
		insert into leads values (1, 'a'), (2, $$` + webtest.Markup + `$$)`)
	s, b := webtest.NewSite(t, "up", "SLUICE_SECRET_CRM="+crm.URL), browsertest.New(t, "409")
	testbed.Exec(t, s.DB, `create schema replica; create table replica.leads (id int primary key constraint small check (id < 2), name text)`)
	s.Apply(0, served)
	b.Open(s.SignInLink())
	b.Open(s.URL + "/pipelines/replica")
	b.Press(`form[action="/runs"] button`)
	b.Sees("main", "Partial")
	b.Open(s.URL + "/rejected")
	b.Press(`a[href="/pipelines/replica/rejected"]`)
	b.Sees("main", webtest.Markup)
	testbed.Exec(t, s.DB, `alter table replica.leads drop constraint small`)
	b.Press(`form[action$="/replay"] button`)
	b.Sees("main", "Succeeded")

	crm.Exec(`alter table notes drop body`)
	s.Run(3, "run", "pipeline/replica")
	b.Open(s.URL + "/pipelines")
	b.Sees("main", "tables stopped: 1")
	b.Open(s.URL + "/pipelines/replica")
	b.Sees("main", "its column body has been dropped")

	b.Open(s.URL + "/endpoints")
	b.Press(`a[href="/endpoints/leads"]`)
	b.Enter(`input[name="param.id"]`, "2\r")
	b.Sees("#answer", "<img src=x")
	b.Sees("main", "/data/leads?id=2")

	b.Press(`a[href^="/lineage?name="]`)
	b.Until(`[...document.querySelectorAll("[data-node]")].map(n => n.dataset.node).sort().join() ===
		"connection/crm,crm:leads,endpoint/leads,pipeline/replica,replica.leads"`)
	b.Sees("main", "selec '<img src=x>'")

	b.Open(s.URL + "/resources/pipeline/replica")
	b.Until(`!void document.querySelector('form[action$="/delete"]').removeAttribute("data-confirm")`)
	b.Press(`form[action$="/delete"] button`)
	b.Sees(`[role="alert"]`, "endpoint/leads")
	b.Press(`button[name="anyway"]`)
	b.Sees("h1", "Recycle bin")
}

func TestSlowAFlowIsDrawnAsItRunsAndResumedInTheBrowser(t *testing.T) {
	t.Parallel()
	s, b := webtest.NewSite(t, "up"), browsertest.New(t)
	s.Apply(0, nightly)
	group := func(name, status string) {
		t.Helper()
		b.Until(`document.querySelector('.flow [data-group=%q][data-status=%q]')`, name, status)
	}
	b.Open(s.SignInLink())
	s.Run(0, "queue", "pause", "fragile")
	b.Open(s.URL + "/resources/flow/夜间")
	group("top", "waiting")
	b.Until(`document.querySelectorAll(".flow .edge").length === 5`)
	b.Press(`form[action="/runs"] button`)
	group("top", "succeeded")
	group("right", "running")
	group("bottom", "waiting")
	s.Run(0, "queue", "resume")
	group("right", "failed")
	group("bottom", "skipped")

	testbed.Exec(t, s.DB, `create table mended ()`)
	b.Press(`form[action$="/retry"] button`)
	group("bottom", "succeeded")
	b.Open(s.URL + "/resources/script/fine")
	b.Sees("main", "shown: <img src=x")
	b.Open(s.URL + "/inbox")
	b.Sees("main", "task/fragile has recovered")
	b.Press(`button[name="up-to"]`)
	b.Until(`!document.querySelector(".count") && document.querySelectorAll(".read").length === 2`)
}
