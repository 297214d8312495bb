package audience_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAParameterIsOnlyAValueInARuleAndInEveryAction(t *testing.T) {
	t.Parallel()
	const hostile = `'; drop table job; -- {{key}} ${secret:KEY} ${param:least} "&?/`
	s := newSite(t, 3)
	s.Env = append(s.Env, "SLUICE_SECRET_KEY=very-secret")
	s.exec(`create table seen (key text, note text, least int); update leads set name = ? where id <= 2`, hostile)
	s.apply(leads, "{kind: Parameter, name: note, spec: {value: nobody}}\n", "{kind: Parameter, name: least, spec: {query: select 1 + 1}}\n", `
kind: Audience
name: hot
spec:
  dataset: leads
  rule: {combinator: and, rules: [{field: name, operator: "=", value: "${param:note}"}, {field: id, operator: ">=", value: "${param:least}"}]}
  onEnter:
    - {action: http, with: {url: "$URL/${param:note}", headers: {X-Note: "is ${param:note}"}, body: {note: "${param:note}", least: "${param:least}", ext: "{{ext.n}}"}}, ext: {n: "${param:note}"}}
    - {action: sql, with: {sql: "insert into seen values (:key, ${param:note}, ${param:least})"}}
    - {action: tag, with: {tag: "from-${param:least}"}}
`)
	result := s.Run(0, "run", "audience/hot", "--param", "note="+hostile, "--json")
	assert.Equal(t, map[string]any{"note": hostile, "least": 2.0}, testbed.JSON[struct{ Params map[string]any }](t, result).Params)

	calls := s.take()
	require.Len(t, calls, 1)
	var body map[string]any
	require.NoError(t, json.Unmarshal(calls[0].body, &body))
	assert.Equal(t, map[string]any{"note": hostile, "least": 2.0, "ext": hostile}, body)
	assert.Equal(t, "/"+hostile, calls[0].path)
	assert.Equal(t, "is "+hostile, calls[0].header.Get("X-Note"))
	assert.Equal(t, []string{"2 " + hostile + " 2"}, s.texts(`select concat_ws(' ', key, note, least) from seen`))
	assert.Equal(t, []string{"from-2 2"}, s.tags())
	assert.Equal(t, []string{"0"}, s.texts(`select count(*)::text from job`))

	s.exec(`update leads set name = 'other'`)
	assert.Equal(t, movement{Selected: 2, Entered: 1, Delivered: 3}, s.run(0, "--param", "note=other").movement, "a new value makes no new step")
}

func TestAParameterMustFitItsPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.apply(leads, "{kind: Parameter, name: word, spec: {value: many}}\n")
	ruled := func(value string) string {
		return "kind: Audience\nname: a\nspec:\n  dataset: leads\n  rule: {rules: [{field: id, operator: '>', value: '" + value + "'}]}\n"
	}
	for document, why := range map[string]string{
		ruled("${param:word}"):  `line 5: spec.rule.rules[0].value: "many" is not a number`,
		ruled("${param:gone}"):  `line 5: spec.rule.rules[0].value: there is no Parameter named "gone"`,
		ruled("${params:word}"): "is written ${param:NAME}",
		audienceOf(`onEnter: [{action: http, with: {url: "https://${param:word}.example.com/a"}}]`): "not choose the server",
		audienceOf(`onEnter: [{action: http, with: {url: "$URL"}, ext: {a: "${param:gone}"}}]`):     `line 6: spec.onEnter[0].ext: there is no Parameter`,
	} {
		assert.Contains(t, s.Run(1, "apply", "-f", s.file(document)).Stderr, why)
	}
}
