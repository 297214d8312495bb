package audience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestApplyRefusesAStepThatNamesWhatNoMemberHas(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	pool := func(value string) string {
		return "kind: Destination\nname: pool\nspec: {action: sql, with: {sql: 'select :record.name, :ext." + value + "'}}\n"
	}
	said := s.Run(1, "apply", "-f", s.file(audienceOf(`onEnter:
    - {action: http, with: {url: $URL, body: {a: "{{record.nmae}} {{record.hot}}", b: "{{record.tags}}"}}}
    - {destination: pool, ext: {poll: public}}`), leads, pool("pool"))).Stderr
	assert.Contains(t, said, "line 7: spec.onEnter[0]: http names record.nmae, and a record has only id, name, hot")
	assert.Contains(t, said, "line 7: spec.onEnter[0]: http names record.tags")
	assert.Contains(t, said, "line 8: spec.onEnter[1].ext: pool names ext.pool")

	s.apply(leads, pool("pool"), audienceOf(`onEnter: [{destination: pool, ext: {pool: null}}]`))
	assert.Contains(t, s.Run(1, "apply", "-f", s.file(pool("other"))).Stderr, "this would break audience/hot")
}

func TestFieldThatIsNewerThanAMembersRecordIsNull(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(hookLeave)
	s.run(0)
	s.exec(`alter table leads add city text default 'Wuhan'`)
	s.define(`onLeave: [{action: http, with: {url: $URL, body: {name: "{{record.name}}", city: "{{record.city}}"}}}]`)
	s.heat(`false`)
	s.run(0)
	calls := s.take()
	require.Len(t, calls, 1)
	assert.JSONEq(t, `{"name": "lead 1", "city": null}`, string(calls[0].body))
}
