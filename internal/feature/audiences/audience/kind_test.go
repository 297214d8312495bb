package audience_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/platform/secret"
	"github.com/sluice/sluice/internal/platform/zone"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker/engine"
)

func TestApplyRefusesByLineAndPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	refusal := func(documents ...string) string { return s.Run(1, "apply", "-f", s.file(documents...)).Stderr }
	ruled := func(rules string) string {
		return "kind: Audience\nname: hot\nspec:\n  dataset: leads\n  rule:\n    combinator: and\n    rules:\n" + rules
	}
	for said, wants := range map[string][]string{
		refusal(ruled(`
      - {field: nam, operator: "=", value: x}
      - {field: hot, operator: contains, value: x}
      - combinator: or
        rules:
          - {field: id, operator: ">", value: many}
`), leads): {"line 9: spec.rule.rules[0].field: ", "line 10: spec.rule.rules[1].operator: ", "line 13: spec.rule.rules[2].rules[0].value: "},
		refusal(ruled("      - {combinator: or, rules: []}\n"), leads): {"line 8: spec.rule.rules[0]"},
		refusal(audienceOf(`hold: {maxLeft: -1}`), leads):              {"line 6: spec.hold.maxLeft: "},
		refusal(audienceOf(`onEnter:
    - {destination: nowhere}
    - {action: shout}
    - {action: http, with: {url: $URL, limit: none}}
    - {action: http, with: {url: $URL, timeout: 1s}}
    - {destination: nowhere, action: tag}
    - {action: tag, with: {tag: x}, ext: [1]}
    - {}`)): {
			"line 4: spec.dataset: there is no Dataset", "line 7: spec.onEnter[0].destination: there is no Destination",
			"line 8: spec.onEnter[1].action: ", "line 9: spec.onEnter[2].with.limit: there is no Limit",
			"line 10: spec.onEnter[3]: it is the same step", "line 11: spec.onEnter[4].destination: ",
			"line 12: spec.onEnter[5].ext: ", "line 13: spec.onEnter[6].action: ",
		},
	} {
		for _, want := range wants {
			assert.Contains(t, said, want)
		}
	}
	assert.Empty(t, s.texts(`select key from sluice.resource`))
}

func TestApplyWarnsOfARuleThatSelectsEverybody(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	said := s.Run(0, "apply", "-f", s.file(leads,
		strings.Replace(audienceOf(), `field: hot, operator: '=', value: true`, `field: id, operator: notBetween, value: [10, 9]`, 1)))
	assert.Contains(t, said.Stdout+said.Stderr, "rule.rules[0].value: nothing is in this range")
}

func TestDatasetCannotChangeUnderAnAudience(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define()
	narrowed := "kind: Dataset\nname: leads\nspec: {table: leads, key: id, fields: [{name: name, type: string}]}\n"
	assert.Contains(t, s.Run(1, "apply", "-f", s.file(narrowed)).Stderr, "this would break audience/hot, at spec.rule.rules[0].field")
	assert.Contains(t, s.Run(1, "delete", "dataset/leads").Stderr, "is used by audience/hot")

	moved := s.file(strings.Replace(leads, "name: leads", "name: others", 1), strings.Replace(audienceOf(), "leads", "others", 1))
	s.run(0)
	assert.Contains(t, s.Run(1, "apply", "-f", moved).Stderr, "spec.dataset: it has run on leads")
	s.Run(0, "delete", "audience/hot")
	s.Run(0, "apply", "-f", moved)
	assert.Equal(t, movement{Selected: 1, Entered: 1}, s.run(0).movement)
}

func TestOperatorMayTagAndPickDestinationsButWriteNoCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.apply(leads, "kind: Destination\nname: crm\nspec: {action: http, with: {url: $URL}}\n")
	connections := &connection.Service{DB: s.DB, DatabaseURL: s.DatabaseURL}
	defer connections.Close()
	var secrets secret.Store
	catalogue := action.Catalogue{}
	require.NoError(t, catalogue.Register(action.Tag(&dataset.Service{}), action.HTTP(nil, secrets), action.SQL(connections)))
	e := engine.New(engine.Config{DB: s.DB, Redis: testbed.OpenRedis(t, s.Redis.URL()), Log: testbed.Logger(t)})
	audiences := &audience.Service{DB: s.DB, Engine: e, Datasets: &dataset.Service{Connections: connections}, Actions: catalogue, Timezone: zone.Archives}
	apply := func(steps string) error {
		_, err := resource.NewStore(resource.Config{DB: s.DB, Engine: e}, audiences.Kind()).Apply(t.Context(), access.Actor{Name: "olga", Role: access.Operator},
			resource.File{Name: "hot.yaml", Content: []byte(audienceOf("onEnter: [" + strings.ReplaceAll(steps, "$URL", s.URL) + "]"))})
		return err
	}
	for _, step := range []string{`{action: http, with: {url: $URL}}`, `{action: sql, with: {sql: "select :key"}}`} {
		assert.Regexp(t, `spec.onEnter\[0\].action: .*admin`, apply(step))
	}
	require.NoError(t, apply(`{action: tag, with: {tag: hot}}, {destination: crm}`))
}
