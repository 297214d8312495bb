package audience_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/webtest"
)

func TestASaveReplacesOnlyWhatItsPageShowed(t *testing.T) {
	t.Parallel()
	s := webtest.NewSite(t, "up")
	token := s.Token("admin")
	limit := func(name, calls string) string {
		return `{kind: Limit, name: ` + name + `, spec: {per: 1s, calls: ` + calls + `}}`
	}
	audience := func(name string) string {
		return `{kind: Audience, name: ` + name + `, spec: {dataset: jobs, rule: {field: name, operator: notNull}}}`
	}
	s.Apply(0, limit("mine", "1"), limit("theirs", "1"), limit("binned", "1"), audience("binned"), audience("open"))
	s.Run(0, "delete", "limit/binned", "audience/binned")
	state := func() string {
		return testbed.Value[string](t, s.DB, `select string_agg(concat_ws(' ', key, version, delete_datetime), ',' order by key) from sluice.resource`)
	}
	edit := func(page string, typed url.Values) url.Values {
		form := webtest.FormOf(s.Rendered(token, page))
		for name := range typed {
			form[name] = typed[name]
		}
		return form
	}
	document := func(text string) url.Values { return url.Values{"document": {text}} }
	refused := func(target string, form url.Values, status int, says string) url.Values {
		t.Helper()
		before := state()
		got, shown := s.Fetch(token, target, form)
		assert.Equal(t, status, got, says)
		assert.Contains(t, shown, says)
		assert.Equal(t, before, state(), says)
		return webtest.FormOf(shown)
	}

	refused("/resources", edit("/new-resource", document(limit("Theirs", "2"))), 409, "limit/theirs exists already")
	refused("/resources", edit("/new-resource", document(limit("binned", "2"))), 409, "limit/binned is in the recycle bin")
	refused("/resources", edit("/resources/limit/mine", document(limit("theirs", "2"))), 409, "limit/theirs exists already")
	refused("/resources", edit("/resources/limit/mine", document(limit("mine", "2")+"\n---\n"+limit("theirs", "2"))), 409, "limit/theirs exists already")
	refused("/builder", edit("/new-audience", url.Values{"name": {"binned"}, "r.0.v0": {"x"}, "do": {"save"}}), 409, "audience/binned is in the recycle bin")

	stale := edit("/audiences/open", url.Values{"do": {"save"}})
	s.Run(0, "delete", "audience/open")
	refused("/builder", stale, 409, "audience/open is in the recycle bin")

	// A refusal for another cause does not count as having seen the newer version.
	stale = edit("/resources/limit/mine", document("{"))
	s.Apply(0, limit("mine", "3"))
	stale = refused("/resources", stale, 422, "is not YAML")
	stale.Set("document", limit("mine", "4"))
	told := refused("/resources", stale, 409, "saved version 2 meanwhile")

	for says, form := range map[string]url.Values{
		"Version 3":                   told,
		"Saved.":                      edit("/resources/limit/binned", document(limit("binned", "2"))),
		"limit/theirs is still there": edit("/resources/limit/theirs", document(limit("copy", "2"))),
	} {
		status, shown := s.Fetch(token, "/resources", form)
		assert.Equal(t, http.StatusOK, status, says)
		assert.Contains(t, shown, says)
	}
}
