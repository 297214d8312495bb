package audience_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachStepOfEachMemberIsTrackedAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.define(`onEnter: [{action: http, with: {url: $URL/a}}, {action: http, with: {url: $URL/b}}]`)
	s.answers(failing(http.StatusNotFound, func(c call) bool { return c.String() == "entered/a 2" }))
	r := s.run(3)
	assert.Equal(t, movement{Selected: 2, Entered: 2, Delivered: 3, Failed: 1}, r.movement)
	assert.Contains(t, r.Problems[0].Error, `"2": HTTP 404`)
	assert.ElementsMatch(t, []string{"entered/a 1", "entered/a 2", "entered/b 1", "entered/b 2"}, s.seen())

	s.answers(nil)
	assert.Equal(t, movement{Selected: 2, Entered: 1, Delivered: 1}, s.run(0).movement)
	assert.Equal(t, []string{"entered/a 2"}, s.seen())
}

func TestOnlyANewStepReachesThePresentMembers(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.Site = s.With("SLUICE_SECRET_HOOK=whsec_c2x1aWNl")
	s.define(`onEnter: [{action: tag, with: {tag: hot}}]`)
	s.run(0)
	for _, change := range []struct {
		steps string
		calls []string
	}{
		{`{action: http, with: {url: $URL/a}}`, []string{"entered/a 1"}},
		{`{name: b, action: http, with: {url: $URL/b}, ext: {x: 1}},
		  {action: http, with: {url: $URL/a, timeout: 9s, concurrency: 2, secret: '${secret:HOOK}'}, ext: {}}`, []string{"entered/b 1"}},
		{`{name: b, action: http, with: {url: $URL/c}}, {action: http, with: {url: $URL/a}, ext: {x: 1}}`, []string{"entered/a 1"}},
	} {
		s.define(`onEnter: [` + change.steps + `]`)
		s.run(0)
		calls := s.take()
		if assert.Equal(t, change.calls, names(calls), change.steps) {
			assert.Equal(t, "lead 1", calls[0].Data.Record["name"])
		}
	}
}

func TestMendedLeaveStepSendsWhatTheBrokenOneOwed(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.define(`onLeave: [{action: http, with: {url: $URL/typo}}]`)
	s.answers(failing(http.StatusNotFound, func(c call) bool { return c.path == "/typo" && c.number() != 3 }))
	s.run(0)
	s.heat(`false`)
	s.run(3)
	s.take()

	s.heat(`id = 2`)
	s.define(hookLeave)
	assert.Equal(t, movement{Selected: 1, Entered: 1, Left: 1, Delivered: 1}, s.run(0).movement)
	assert.Equal(t, []string{"left 1"}, s.seen(), "2 is back, and 3 had its leave")
}

func TestStepThatIsBrokenForEverybodyStopsAloneAndAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 100)
	s.define(`onEnter: [{action: http, with: {url: $URL, secret: '${secret:HOOK}'}}, {action: tag, with: {tag: hot}}]`)
	r := s.run(3)
	assert.Equal(t, movement{Selected: 100, Entered: 100, Delivered: 100, Failed: 100}, r.movement)
	assert.Contains(t, r.Problems[0].Error, "SLUICE_SECRET_HOOK")
}

func TestOwnActionThatGoesWrongFailsOnlyItsBatch(t *testing.T) {
	t.Parallel()
	s := newSite(t, 8)
	s.exec(`create table outbox (key text); update leads set name = coalesce((array[
		'call panics', 'call exits', 'commit panics', 'commit errs', 'commit drops an error', 'commit fails'])[id - 1], name)`)
	s.define(`onEnter: [{action: outbox}]`, quickRetry)
	r := s.run(3)
	assert.Equal(t, movement{Selected: 8, Entered: 8, Delivered: 2, Failed: 6}, r.movement)
	assert.Equal(t, 2, r.Counters["written"])
	assert.Equal(t, []string{"1", "8"}, s.texts(`select key from outbox order by 1`))
	replies := s.texts(`select reply from sluice.delivery where due order by key`)
	for i, want := range []string{"panic: in the call", "exited", "panic: in the commit", "no room", "aborted", "not this one"} {
		assert.Contains(t, replies[i], want)
	}
	assert.Contains(t, s.Run(0, "runs", "logs", r.ID).Stdout, "main_test.go", "the stack of a panic")

	s.exec(`update leads set name = 'mended'`)
	assert.Equal(t, 6, s.run(0).Delivered, "each is tried again with its present record")
}

func TestMatchThatOneStepEndedStillGetsItsOtherSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.exec(`alter table leads add constraint stuck check (hot or id not in (2, 3))`)
	s.define(`onEach: [{action: sql, with: {sql: "update leads set hot = false where id = :key"}}, {action: http, with: {url: $URL}}]`, noRetry)
	s.answers(failing(http.StatusBadGateway, always))
	assert.Equal(t, movement{Selected: 3, Entered: 3, Delivered: 1, Failed: 5}, s.run(3).movement)
	s.take()

	s.exec(`alter table leads drop constraint stuck; update leads set hot = id = 2`)
	s.answers(nil)
	assert.Equal(t, movement{Selected: 1, Delivered: 3}, s.run(0).movement)
	assert.ElementsMatch(t, []string{"matched 1", "matched 2"}, s.seen(), "2 matches anew, and nothing was done for 3")
	assert.Zero(t, s.run(0).movement)
}
