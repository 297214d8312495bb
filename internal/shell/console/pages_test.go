package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

var (
	link     = regexp.MustCompile(`href="([/?][^"]*)"`)
	textarea = regexp.MustCompile(`(?s)<textarea[^>]*>\n(.*)</textarea>`)
	input    = regexp.MustCompile(`<input[^>]* name="([^"]+)"[^>]* value="([^"]*)"`)
	menu     = regexp.MustCompile(`(?s)<select[^>]* name="([^"]+)"[^>]*>(.*?)</select>`)
	option   = regexp.MustCompile(`<option value="([^"]*)"( selected)?`)
)

// formOf is what a browser would send of a page's inputs, untouched.
func formOf(page string) url.Values {
	form := url.Values{}
	for _, found := range input.FindAllStringSubmatch(page, -1) {
		form.Set(found[1], strings.ReplaceAll(html.UnescapeString(found[2]), "\n", ""))
	}
	for _, found := range menu.FindAllStringSubmatch(page, -1) {
		for i, choice := range option.FindAllStringSubmatch(found[2], -1) {
			if i == 0 || choice[2] != "" {
				form.Set(found[1], html.UnescapeString(choice[1]))
			}
		}
	}
	if found := textarea.FindStringSubmatch(page); found != nil {
		form.Set("document", html.UnescapeString(found[1]))
	}
	return form
}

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
      - {name: bottom, run: [script/fine], after: [top, right, %[1]q]}`, markup)

// rendered returns a page, which must show without a fault of a template.
func (s *site) rendered(token, path string) string {
	s.t.Helper()
	status, page := s.fetch(token, path, nil)
	require.Equal(s.t, http.StatusOK, status, "%s\n%s", path, page)
	for _, fault := range []string{markup, "%!", "ZgotmplZ", "&lt;nil&gt;"} {
		assert.NotContains(s.t, page, fault, path)
	}
	return page
}

// crawl opens every page that links lead to, in either language, and counts them.
func (s *site) crawl(token string) int { return len(s.linkedPages(token)) }

// linkedPages is crawl, and returns the pages' addresses.
func (s *site) linkedPages(token string) (opened []string) {
	t := s.t
	queue, seen := []string{"/"}, map[string]bool{"/": true, "/queues/": true}
	for ; len(queue) > 0; queue = queue[1:] {
		from, err := url.Parse(queue[0])
		require.NoError(t, err)
		page := s.rendered(token, queue[0])
		opened = append(opened, queue[0])
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			to, err := from.Parse(html.UnescapeString(found[1]))
			require.NoError(t, err)
			if !seen[to.String()] && !strings.HasPrefix(to.Path, "/assets/") {
				seen[to.String()], queue = true, append(queue, to.String())
			}
		}
		from.RawQuery += "&language=zh-Hans"
		s.rendered(token, from.String())
	}
	return opened
}

func TestEveryLinkLeadsToAPageInEitherLanguage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tokens := []string{s.token("admin"), s.token("viewer")}
	empty := s.crawl(tokens[0])

	s.Run(0, "import", s.workbook())
	s.Run(1, "task", "enqueue", "fragile", "--retries", "0", "--summary", markup)
	s.apply(intricate + "\n---\n{kind: Limit, name: 旧的, folder: a/b, spec: {calls: 1, per: 1s}}" +
		"\n---\n{kind: Audience, name: all, spec: {dataset: jobs, rule: {field: name, operator: notNull}, onEnter: [{destination: hook}]}}")
	s.Run(0, "delete", "limit/旧的")
	s.Run(0, "run", "audience/all", "--dry-run")
	s.Run(0, "run", "audience/all")
	s.apply(nightly)
	s.Run(1, "run", "flow/夜间")
	s.Run(1, "backfill", "flow/夜间", "--from", "2026-03-02", "--to", "2026-03-02")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.notice) and exists (select from sluice.firing where skipped is not null)`)
	for _, token := range tokens {
		assert.Greater(t, s.crawl(token), 2*empty)
	}
}

func TestSavingAnUntouchedPageChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token := s.token("admin")
	s.apply(intricate)
	for page, target := range map[string]string{"/audiences/intricate": "/builder", "/resources/audience/intricate": "/resources"} {
		_, shown := s.fetch(token, page, nil)
		form := formOf(shown)
		form.Set("do", "save")
		status, shown := s.fetch(token, target, form)
		require.Equal(t, http.StatusOK, status, shown)
		assert.Contains(t, shown, "Saved.")
	}
	assert.Len(t, testbed.Value[[]string](t, s.DB, `select spec::text from sluice.resource_version`), 2)
}

func TestASaveThatIsRefusedKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	token := s.token("admin")
	s.apply(intricate)
	for _, c := range []struct {
		page, target, input, typed string
		status                     int
		says                       string
	}{
		{"/audiences/intricate", "/builder", "r.3.v1", "many", 422, `&#34;many&#34; is not a number`},
		{"/new-audience", "/builder", "name", "Intricate", 409, "exists already"},
		{"/new-resource", "/resources", "document", "kind: Limit\nname: a\nspec:\n  cals: 1", 422, "Line 4 · spec.cals: unknown field"},
	} {
		_, shown := s.fetch(token, c.page, nil)
		form := formOf(shown)
		form.Set(c.input, c.typed)
		form.Set("do", "save")
		status, shown := s.fetch(token, c.target, form)
		assert.Equal(t, c.status, status, c.input)
		assert.Contains(t, shown, c.says)
		assert.Equal(t, c.typed, formOf(shown).Get(c.input))
	}

	_, shown := s.fetch(token, "/resources/destination/hook", nil)
	s.apply(`{kind: Destination, name: hook, spec: {action: tag, with: {tag: newer}}}`)
	status, shown := s.fetch(token, "/resources", formOf(shown))
	assert.Equal(t, http.StatusConflict, status)
	assert.Contains(t, shown, "saved version 2 meanwhile")
}

func TestEachRoleIsOfferedJustTheKindsThatItMayWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admin, operator := s.token("admin"), s.token("operator")
	starters := func(token string) []string {
		_, shown := s.fetch(token, "/new-resource", nil)
		return regexp.MustCompile(`/new-resource\?kind=\w+`).FindAllString(shown, -1)
	}
	all, offered := starters(admin), starters(operator)
	require.NotEmpty(t, offered)
	for _, page := range all {
		_, shown := s.fetch(admin, page, nil)
		form := formOf(shown)
		status, shown := s.fetch(operator, "/resources", form)
		if !slices.Contains(offered, page) {
			assert.Equal(t, http.StatusForbidden, status, page)
			status, shown = s.fetch(admin, "/resources", form)
		}
		assert.Equal(t, http.StatusOK, status, "%s\n%s", page, shown)
	}
	assert.Len(t, testbed.Value[[]string](t, s.DB, `select distinct kind from sluice.resource`), len(all))

	for page, writable := range map[string]bool{"/resources/tag/my-tag": true, "/resources/plan/my-plan": false} {
		_, shown := s.fetch(operator, page, nil)
		assert.Equal(t, writable, strings.Contains(shown, page+"/delete"), page)
		assert.Equal(t, writable, !strings.Contains(shown, "readonly"), page)
	}
}

func TestTheOverviewShowsATaskThatWillRetry(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(`{kind: Task, name: t, spec: {type: fragile, policy: {retry: {max: 1, delay: 1h}}}}`)
	s.Run(0, "run", "task/t", "--detach")
	testbed.UntilSQL(t, s.DB, `select status = 'ERROR' from sluice.task`)
	_, shown := s.fetch(s.token("viewer"), "/", nil)
	assert.NotContains(t, shown, "All is well")
	assert.Contains(t, shown, html.EscapeString(markup))
}
