package audience_test

import (
	"net/http"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestMembersEnterMatchAndLeave(t *testing.T) {
	t.Parallel()
	const secret, awkward = "whsec_c2x1aWNlIHRlc3RzIHNpZ24gd2l0aCB0aGlz", "50% \"off\"\n'{{key}}' ? :key \\ 装修"
	s := newSite(t, 2)
	s.Site = s.With("SLUICE_SECRET_HOOK=" + secret)
	s.exec(`update leads set name = ? where id = 1`, awkward)
	s.apply(leads, "kind: Destination\nname: crm\nspec: {action: http, with: {url: $URL, secret: '${secret:HOOK}'}}\n", audienceOf(
		`onEnter: [{action: tag, with: {tag: hot}}, {destination: crm, ext: {pool: public}}]`,
		`onLeave: [{action: untag, with: {tag: hot}}, {destination: crm}]`, `onEach: [{destination: crm}]`))

	assert.Equal(t, movement{Selected: 2, Entered: 2, Delivered: 6}, s.run(0).movement)
	assert.Equal(t, []string{"hot 1", "hot 2"}, s.tags())
	s.exec(`update leads set hot = id = 2, name = 'renamed'`)
	assert.Equal(t, movement{Selected: 1, Left: 1, Delivered: 3}, s.run(0).movement)
	assert.Equal(t, []string{"hot 2"}, s.tags())
	s.heat(`id > 0`)
	assert.Equal(t, movement{Selected: 2, Entered: 1, Delivered: 4}, s.run(0).movement)

	signer, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	story := map[string][]call{}
	for _, c := range s.take() {
		require.NoError(t, signer.Verify(c.body, c.header))
		assert.Zero(t, c.earlier, "each has an id of its own")
		if before := story[c.Data.Key]; len(before) > 0 {
			assert.Greater(t, c.Data.Sequence, before[len(before)-1].Data.Sequence)
		}
		story[c.Data.Key] = append(story[c.Data.Key], c)
	}
	assert.Equal(t, []string{"entered 2", "matched 2", "matched 2", "matched 2"}, names(story["2"]))
	require.Equal(t, []string{"entered 1", "matched 1", "left 1", "entered 1", "matched 1"}, names(story["1"]))
	assert.Equal(t, map[string]any{"pool": "public"}, story["1"][0].Data.Ext)
	for i, name := range []string{awkward, awkward, awkward, "renamed"} {
		assert.Equal(t, name, story["1"][i].Data.Record["name"])
	}
}

func TestOnlyAMemberWhoMayHaveHadTheEnterGetsTheLeave(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	s.define(`onEnter: [{action: http, with: {url: $URL, concurrency: 1, timeout: 1s}}]`, hookLeave, noRetry)
	s.heat(`id in (3, 4)`)
	s.run(0)
	s.heat(`false`)
	s.answers(failing(http.StatusBadGateway, func(c call) bool { return c.number() == 4 }))
	s.run(3)
	s.take()

	s.heat(`id > 0`)
	s.answers(hanging)
	assert.Equal(t, movement{Selected: 4, Entered: 4, Failed: 4}, s.run(3).movement)
	require.Equal(t, []string{"entered 1"}, s.seen())

	s.heat(`false`)
	s.answers(nil)
	s.run(0)
	assert.ElementsMatch(t, []string{"left 1", "left 4"}, s.seen(), "2 was never in, 3 is out already, and 4's last leave failed")
}

func TestBadKeysAreReportedAndMoveNobody(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	s.exec(`alter table leads alter id type text; insert into leads select unnest(array['', 'a', 'A', 'a ']), 'first', true`)
	s.define(hookEnter, hookLeave)
	s.run(0)
	assert.ElementsMatch(t, []string{"entered ", "entered a", "entered A", "entered a "}, s.seen())

	s.exec(`insert into leads select unnest(array['a', 'b', 'b', null, null, repeat('x', 1001)]), 'second', true`)
	s.define(`onEnter: [{action: http, with: {url: $URL}}, {action: http, with: {url: $URL/new}}]`, hookLeave)
	r := s.run(3)
	assert.Equal(t, movement{Selected: 3, Delivered: 4}, r.movement)
	assert.Equal(t, 7, r.Counters["skipped"])
	assert.Regexp(t, `^3 matching rows .* NULL .*; 4 matching rows .* repeated, such as "a"`, r.Problems[0].Error)
	calls := s.take()
	assert.ElementsMatch(t, []string{"entered/new ", "entered/new a", "entered/new A", "entered/new a "}, names(calls))
	for _, c := range calls {
		assert.Equal(t, "first", c.Data.Record["name"])
	}

	assert.Equal(t, 7, s.run(3).Counters["skipped"], "with no step due for those who stay")
	s.exec(`delete from leads where name = 'second' and id = 'a'`)
	assert.Equal(t, 5, s.run(3).Counters["skipped"], "with no member's key repeated")
	s.exec(`delete from leads where name = 'second'`)
	assert.Equal(t, movement{Selected: 4}, s.run(0).movement)
	assert.Empty(t, s.seen())
}

func TestReadThatFailsHalfwayChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.exec(`alter table leads rename to raw; create view leads as select id, hot and 1 / (20000 - id) < 9 as hot from raw`)
	s.define(hookEnter, hookLeave, noRetry)
	s.run(0)
	s.take()

	s.exec(`update raw set hot = id = 2; insert into raw select generate_series(3, 20000), '', true`)
	failed := s.run(1)
	assert.Zero(t, failed.movement)
	assert.Contains(t, failed.Problems[0].Error, "division by zero")
	assert.Equal(t, []string{"1", "2"}, s.texts(`select key from sluice.member order by 1`))
	assert.Empty(t, s.seen())

	s.exec(`delete from raw where id > 3`)
	assert.Equal(t, movement{Selected: 2, Entered: 1, Left: 1, Delivered: 2}, s.command(0, "runs", "retry", failed.ID).movement)
}

func TestPreviewChangesNothingAndDeliveriesTellAMembersStory(t *testing.T) {
	t.Parallel()
	type preview struct {
		Count  int
		Query  string
		Sample []struct{ Key string }
	}
	type delivery struct {
		ID, Type, Status, Reply string
		Attempts, Version       int
		RunID                   string `json:"run_id"`
		FoundBy                 string `json:"found_by"`
	}
	s := newSite(t, 12)
	s.define(hookEnter, noRetry)
	p := testbed.JSON[preview](t, s.Run(0, "preview", "audience/hot", "--json"))
	assert.Equal(t, 12, p.Count)
	assert.Len(t, p.Sample, 10)
	assert.Contains(t, p.Query, "leads")
	assert.Empty(t, s.texts(`select id from sluice.run union all select key from sluice.member`))

	s.answers(failing(http.StatusConflict, func(c call) bool { return c.number() == 7 && c.earlier == 0 }))
	first, second := s.run(3), s.run(0)
	assert.Equal(t,
		[]delivery{{s.take()[12].id, "audience.entered", "delivered", "HTTP 200", 2, 1, second.ID, first.ID}},
		testbed.JSON[[]delivery](t, s.Run(0, "deliveries", "audience/hot", "7", "--json")))
}

func TestAwkwardKeysStayDataInRangesAndCheckpoints(t *testing.T) {
	t.Parallel()
	const members, awkward = 300, "\\u0000 ?0 '\"{,}\n{{key}} "
	s := newSite(t, members)
	s.exec(`alter table leads alter id type text using ? || id`, awkward)
	s.define(`onEnter: [{action: tag, with: {tag: hot}}, {action: http, with: {url: $URL}}]`)
	assert.Equal(t, 2*members, s.run(0).Delivered)
	assert.ElementsMatch(t, each("entered "+awkward+"%d", 1, members), s.seen())
	assert.ElementsMatch(t, each("hot "+awkward+"%d", 1, members), s.tags())
}
