package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/tablestest"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

const intricate = `
kind: Destination
name: Hook
spec: {action: tag, with: {tag: sent}}
---
kind: Audience
name: intricate
description: "two\nlines"
spec:
  dataset: Jobs
  rule:
    combinator: or
    not: true
    rules:
      - {field: name, operator: in, value: ["a, b", " c"], id: x}
      - {field: name, operator: "=", value: "", not: true}
      - {field: gone, operator: "=", value: 1, muted: true}
      - {field: year, operator: between, value: "1,3"}
      - {field: is_full_company_name, operator: "=", value: true}
      - {field: publish_datetime, operator: between, value: ["2025-03-01 09:00", {mode: relative, anchor: endOfMonth}]}
      - {field: tags, operator: "null"}
      - {field: publish_datetime, operator: "<", value: "${run:date}"}
  onEnter: [{destination: hook, ext: {n: 1, deep: {a: "x, y=z"}}, name: first}, {action: tag, with: {tag: a, batch: 5}}]
  onLeave: [{action: sql, with: {sql: select 1}}]
  hold: {maxEntered: none}
  schedule: {cron: "05 9 * * 1-5", timezone: UTC, window: "09:00-18:00", overlap: queue}
  policy: {priority: 1}`

// nightly is a diamond, with an edge across it, whose right side fails until there is a table named mended.
var nightly = fmt.Sprintf(`
- {kind: Channel, name: inbox, spec: {type: inbox}}
- {kind: Calendar, name: weekdays}
- {kind: Parameter, name: p, spec: {value: %[1]q}}
- {kind: Script, name: fine, spec: {sql: "select ${param:p}::text as shown"}}
- {kind: Script, name: follower, spec: {sql: select 1, schedule: {after: [script/fine, task/fragile]}}}
- {kind: Task, name: fragile, spec: {type: fragile, policy: {retry: {max: 0}, notify: [{channel: inbox}]}}}
- kind: Flow
  name: 夜间
  spec:
    schedule: {cron: "0 0 * * *", calendar: weekdays}
    groups:
      - {name: top, run: [script/fine]}
      - {name: %[1]q, run: [script/fine], after: [top]}
      - {name: right, run: [task/fragile], after: [top]}
      - {name: bottom, run: [script/fine], after: [top, right, %[1]q]}`, webtest.Markup)

func TestEveryLinkLeadsToAPageInEitherLanguage(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	tokens := []string{s.Token("admin"), s.Token("viewer")}
	empty := s.Crawl(tokens[0])

	s.Run(0, "import", tablestest.JobsFile(s))
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0", "--summary", webtest.Markup)
	s.Apply(0, intricate+"\n---\n{kind: Limit, name: 旧的, folder: a/b, spec: {calls: 1, per: 1s}}"+
		"\n---\n{kind: Audience, name: all, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{destination: hook}]}}")
	s.Run(0, "delete", "limit/旧的")
	s.Run(0, "run", "audience/all", "--dry-run")
	s.Run(0, "run", "audience/all")
	s.Apply(0, nightly)
	s.Run(1, "run", "flow/夜间")
	s.Run(1, "backfill", "flow/夜间", "--from", "2026-03-02", "--to", "2026-03-02")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.notice) and exists (select from sluice.firing where skipped is not null)`)
	for _, token := range tokens {
		assert.Greater(t, s.Crawl(token), 2*empty)
	}
}

func TestSavingAnUntouchedPageChangesNothing(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("admin")
	s.Apply(0, intricate)
	for page, target := range map[string]string{"/audiences/intricate": "/builder", "/resources/audience/intricate": "/resources"} {
		_, shown := s.Fetch(token, page, nil)
		form := webtest.FormOf(shown)
		form.Set("do", "save")
		status, shown := s.Fetch(token, target, form)
		require.Equal(t, http.StatusOK, status, shown)
		assert.Contains(t, shown, "Saved.")
	}
	assert.Len(t, testbed.Value[[]string](t, s.DB, `select spec::text from sluice.resource_version`), 2)
}

func TestASaveThatIsRefusedKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("admin")
	s.Apply(0, intricate)
	for _, c := range []struct {
		page, target, input, typed string
		status                     int
		says                       string
	}{
		{"/audiences/intricate", "/builder", "r.3.v1", "many", 422, `&#34;many&#34; is not a number`},
		{"/new-audience", "/builder", "name", "Intricate", 409, "exists already"},
		{"/new-resource", "/resources", "document", "kind: Limit\nname: a\nspec:\n  cals: 1", 422, "Line 4 · spec.cals: unknown field"},
	} {
		_, shown := s.Fetch(token, c.page, nil)
		form := webtest.FormOf(shown)
		form.Set(c.input, c.typed)
		form.Set("do", "save")
		status, shown := s.Fetch(token, c.target, form)
		assert.Equal(t, c.status, status, c.input)
		assert.Contains(t, shown, c.says)
		assert.Equal(t, c.typed, webtest.FormOf(shown).Get(c.input))
	}

	_, shown := s.Fetch(token, "/resources/destination/hook", nil)
	s.Apply(0, `{kind: Destination, name: hook, spec: {action: tag, with: {tag: newer}}}`)
	status, shown := s.Fetch(token, "/resources", webtest.FormOf(shown))
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, shown, "saved version 2 meanwhile")
}

func TestEachRoleIsOfferedJustTheKindsThatItMayWrite(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	admin, operator := s.Token("admin"), s.Token("operator")
	starters := func(token string) []string {
		_, shown := s.Fetch(token, "/new-resource", nil)
		return regexp.MustCompile(`/new-resource\?kind=\w+`).FindAllString(shown, -1)
	}
	all, offered := starters(admin), starters(operator)
	require.NotEmpty(t, offered)
	for _, page := range all {
		_, shown := s.Fetch(admin, page, nil)
		form := webtest.FormOf(shown)
		status, shown := s.Fetch(operator, "/resources", form)
		if !slices.Contains(offered, page) {
			assert.Equal(t, http.StatusForbidden, status, page)
			status, shown = s.Fetch(admin, "/resources", form)
		}
		assert.Equal(t, http.StatusOK, status, "%s\n%s", page, shown)
	}
	assert.Len(t, testbed.Value[[]string](t, s.DB, `select distinct kind from sluice.resource`), len(all))

	for page, writable := range map[string]bool{"/resources/tag/my-tag": true, "/resources/plan/my-plan": false} {
		_, shown := s.Fetch(operator, page, nil)
		assert.Equal(t, writable, strings.Contains(shown, page+"/delete"), page)
		assert.Equal(t, writable, !strings.Contains(shown, "readonly"), page)
	}
}
