package audience_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

// build sets inputs on a page of the builder and presses a button. It returns the page that follows.
func build(s *webtest.Site, token, page, button string, typed url.Values) (status int, next string) {
	form := webtest.FormOf(page)
	for name := range typed {
		form[name] = typed[name]
	}
	form.Set("do", button)
	return s.Fetch(token, "/builder", form)
}

func saveAudience(s *webtest.Site, token, name string, typed url.Values) {
	s.T.Helper()
	status, shown := build(s, token, s.Rendered(token, "/audiences/"+name), "save", typed)
	require.Equal(s.T, http.StatusOK, status, shown)
}

func specOf(s *webtest.Site, audience, field string) string {
	return testbed.Value[string](s.T, s.DB, `select coalesce(spec -> ?, 'null')::text from sluice.resource where key = ?`, field, "audience/"+audience)
}

const leaf = `{field: name, operator: notNull}`

func TestOpeningAnAudienceInTheBuilderAndSavingItChangesNothing(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("admin")
	since := func(value string) string {
		return `rule: {field: publish_datetime, operator: ">", value: ` + value + `}`
	}
	specs := []string{
		`rule: ` + leaf,
		`rule: {field: name, operator: "=", value: " two\r\nlines ", not: true}`,
		`rule: {combinator: OR, rules: [` + leaf + `, {combinator: And, not: true, rules: [` + leaf + `]}]}`,
		`rule: {combinator: and, rules: [` + leaf + `, {rules: [` + leaf + `], muted: true}, {field: name, muted: true}]}`,
		`rule: {field: name, operator: in, value: ["a, b", "", "\"c\"", 1, "甲，乙"]}`,
		`rule: {field: name, operator: notIn, value: 'a\, b,c'}`,
		`rule: {field: salary_min, operator: between, value: [1.50, "2e3"]}`,
		since(`{mode: relative, anchor: startOfDay, offset: -2, unit: Days}`),
		`rule: {combinator: or, rules: [` + leaf + `, {field: publish_datetime, operator: ">", muted: true, value: {mode: relative, anchor: soon, unit: quarter}}]}`,
		since(`2025-03-01`),
		`rule: ` + leaf + `, onEach: [{name: n, destination: HOOK, ext: {"a b": " x, y=z ", "": null, n: 1.0, list: [1, 2]}}, {action: untag, with: {tag: t}, ext: {a: 1}}]`,
		`rule: ` + leaf + `, hold: {maxLeft: 4.1%}, policy: {retry: {max: 0}, timeout: 1m}`,
	}
	for _, schedule := range []string{
		`{window: "09:00-18:00", timezone: Europe/Berlin, paused: true, overlap: queue}`,
		`{cron: "05 09 * * 0", timezone: America/Lima, start: 2026-01-01, missed: skip, paused: true}`,
		`{cron: "0 * * * *", window: "22:00-06:00"}`,
		`{cron: "15 * * * *"}`,
		`{every: 90m}`,
		`{at: "2999-01-01 09:00"}`,
		`{after: [audience/a0], within: 1h}`,
	} {
		specs = append(specs, `rule: `+leaf+`, schedule: `+schedule)
	}
	documents := []string{`{kind: Destination, name: Hook, spec: {action: tag, with: {tag: sent}}}`}
	for i, spec := range specs {
		documents = append(documents, fmt.Sprintf(`{kind: Audience, name: a%d, folder: x/y, description: " d ", spec: {dataset: jobs, %s}}`, i, spec))
	}
	s.Apply(0, documents...)

	for i, spec := range specs {
		name := fmt.Sprint("a", i)
		saveAudience(s, token, name, nil)
		_, refreshed := build(s, token, s.Rendered(token, "/audiences/"+name), "refresh", nil)
		status, shown := build(s, token, refreshed, "save", nil)
		require.Equal(t, http.StatusOK, status, shown)
		assert.Equal(t, 1, testbed.Value[int](t, s.DB, `select version from sluice.resource where name = ?`, name), spec)
	}
}

func TestOnlyByHandRemovesTheFiringsAndNothingElse(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up", "SLUICE_TIMEZONE=UTC")
	token := s.Token("operator")
	audience := func(name, schedule string) string {
		return `{kind: Audience, name: ` + name + `, spec: {dataset: jobs, rule: ` + leaf + `, schedule: {cron: "05 9 * * *", ` + schedule + `}}}`
	}
	const kept = `"window": "09:00-18:00", "timezone": "Europe/Berlin", "paused": true`
	s.Apply(0, audience("a", kept+`, "missed": "skip"`), audience("zoned", `timezone: Europe/Berlin`), audience("plain", ""))
	byHand := url.Values{"every": {"never"}}

	_, shown := build(s, token, s.Rendered(token, "/audiences/a"), "refresh", byHand)
	_, shown = build(s, token, shown, "refresh", url.Values{"every": {"day"}})
	build(s, token, shown, "save", nil)
	assert.JSONEq(t, `{"cron": "05 9 * * *", "missed": "skip", `+kept+`}`, specOf(s, "a", "schedule"), "after a change of mind")

	saveAudience(s, token, "a", byHand)
	assert.JSONEq(t, `{`+kept+`}`, specOf(s, "a", "schedule"))
	saveAudience(s, token, "a", url.Values{"every": {"hour"}, "window": {""}, "paused": {"false"}})
	assert.JSONEq(t, `{"cron": "0 * * * *", "timezone": "Europe/Berlin"}`, specOf(s, "a", "schedule"))

	status, shown := build(s, token, s.Rendered(token, "/audiences/zoned"), "save", byHand)
	assert.Equal(t, http.StatusUnprocessableEntity, status, "the zone gives the rule's dates their meaning")
	build(s, token, shown, "save", url.Values{"zone": {""}})
	assert.Equal(t, "null", specOf(s, "zoned", "schedule"))
	saveAudience(s, token, "plain", byHand)
	assert.Equal(t, "null", specOf(s, "plain", "schedule"))
}

func TestEditingOneValueKeepsItsNeighbours(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Destination, name: hook, spec: {action: tag, with: {tag: sent}}}`, `{kind: Audience, name: a, spec: {dataset: jobs,
		rule: {field: name, operator: in, value: ["Smith, John", " x", 7]},
		onEnter: [{destination: hook, ext: {gone: 1, n: 1, note: "a, b=c", pool: {id: 2}}}, {name: mark, action: tag, with: {tag: t, batch: 5}}]}}`)
	saveAudience(s, token, "a", url.Values{
		"r.0.v0":               {webtest.FormOf(s.Rendered(token, "/audiences/a")).Get("r.0.v0") + `，"Doe, ""J""", plain`},
		"onEnter.0.ext.0.name": {""}, "onEnter.0.ext.1.value": {"2"},
		"onEnter.0.ext.4.name": {"city"}, "onEnter.0.ext.4.value": {"Paris, Texas"},
		"onEnter.1.does": {"untag"},
	})
	assert.JSONEq(t, `{"field": "name", "operator": "in", "value": ["Smith, John", " x", 7, "Doe, \"J\"", "plain"]}`, specOf(s, "a", "rule"))
	assert.JSONEq(t, `[{"destination": "hook", "ext": {"n": 2, "note": "a, b=c", "pool": {"id": 2}, "city": "Paris, Texas"}},
		{"name": "mark", "action": "untag", "with": {"tag": "t", "batch": 5}}]`, specOf(s, "a", "onEnter"))

	status, shown := build(s, token, s.Rendered(token, "/audiences/a"), "save", url.Values{"onEnter.0.ext.0.name": {"note"}})
	assert.Equal(t, http.StatusUnprocessableEntity, status)
	assert.Contains(t, shown, "Each extra value needs a name of its own.")
}

func TestTheBuilderKeepsAScheduleThatItHasNoControlFor(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("operator")
	s.Apply(0, `{kind: Audience, name: a, spec: {dataset: jobs, rule: {combinator: and, rules: [{field: name, operator: notNull}]},
		schedule: {every: 1d, window: "09:00-18:00"}}}`)
	save := func(every string) string {
		_, shown := s.Fetch(token, "/audiences/a", nil)
		form := webtest.FormOf(shown)
		form.Set("do", "save")
		form.Set("every", every)
		status, shown := s.Fetch(token, "/builder", form)
		require.Equal(t, http.StatusOK, status, shown)
		return testbed.Value[string](t, s.DB, `select (rule - 'timezone')::text from sluice.schedule`)
	}
	assert.JSONEq(t, `{"every": "1d", "window": "09:00-18:00"}`, save("other"))
	assert.JSONEq(t, `{"cron": "0 * * * *", "window": "09:00-18:00"}`, save("hour"))
}
