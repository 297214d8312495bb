package audience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

const dailyInUTC = `schedule: {cron: "@daily", timezone: UTC}`

// newDatedSite has the audience "hot" of the leads that were seen on the run's day: 1 on 2026-03-05, and 2 on the day after.
func newDatedSite(t *testing.T, steps string) *site {
	s := newSite(t, 2)
	s.exec(`alter table leads add seen timestamptz; update leads set seen = '2026-03-04 15:00Z'::timestamptz + id * interval '24h'`)
	s.apply(leads, "kind: Audience\nname: hot\nspec: {dataset: leads, "+steps+", "+dailyInUTC+
		`, rule: {combinator: and, rules: [{field: seen, operator: "=", value: "${run:date}"}]}}`+"\n",
		"kind: Flow\nname: inner\nspec: {groups: [{name: g, run: [audience/hot]}]}\n",
		"kind: Script\nname: gate\nspec: {sql: select 1 / count(*) from leads}\n",
		"kind: Flow\nname: outer\nspec: {groups: [{name: gate, run: [script/gate]}, {name: g, run: [flow/inner], after: [gate]}], "+dailyInUTC+"}\n")
	return s
}

func (s *site) backfill(status int, ref, day string, flags ...string) testbed.Result {
	s.t.Helper()
	return s.Run(status, append([]string{"backfill", ref, "--from", day, "--to", day}, flags...)...)
}

func TestABackfillCannotMoveMembersBackInTime(t *testing.T) {
	t.Parallel()
	s := newDatedSite(t, hookEnter+", "+hookLeave)
	s.backfill(0, "audience/hot", "2026-03-06")
	assert.Equal(t, []string{"entered 2"}, s.seen())

	const refusal = "audience/hot has a run for 2026-03-06T00:00:00Z, and one for 2026-03-05T00:00:00Z would move its members back in time"
	assert.Contains(t, s.backfill(1, "audience/hot", "2026-03-05", "--force").Stderr, refusal)
	assert.Contains(t, s.backfill(1, "flow/outer", "2026-03-05").Stderr, refusal)
	assert.Len(t, s.texts(`select id from sluice.run`), 1)

	s.run(0, "--detach")
	assert.Contains(t, s.backfill(1, "audience/hot", "2026-03-07").Stderr, "back in time", "a run that has not ended counts too")
	assert.Empty(t, s.seen())
}

func TestAFlowsRetryCannotMoveMembersBackInTime(t *testing.T) {
	t.Parallel()
	s := newDatedSite(t, hookEnter+", "+hookLeave)
	s.exec(`alter table leads rename to away`)
	s.backfill(1, "flow/outer", "2026-03-05")
	s.exec(`alter table away rename to leads`)
	s.backfill(0, "audience/hot", "2026-03-06")
	s.Run(1, "runs", "retry", s.texts(`select id from sluice.run where resource = 'flow/outer'`)[0])
	assert.Contains(t, s.texts(`select error_reason from sluice.task where resource = 'flow/inner'`)[0], "back in time")
	assert.Equal(t, []string{"entered 2"}, s.seen())
}

func TestAMemberThatALaterRunHasOvertakenTakesItsTime(t *testing.T) {
	t.Parallel()
	s := newDatedSite(t, hookEnter)
	s.Run(0, "run", "flow/outer", "--detach")
	s.run(0)
	s.workers(1)
	s.untilIdle()
	assert.Equal(t, []string{"succeeded"}, s.texts(`select distinct status from sluice.run`))
	assert.Len(t, s.texts(`select distinct fire_datetime::text from sluice.run where resource = 'audience/hot'`), 1)
}

func TestAnAudienceWithOnlyOnEachIsBackfilledForAnyTime(t *testing.T) {
	t.Parallel()
	s := newDatedSite(t, `onEach: [{action: http, with: {url: $URL}}]`)
	s.backfill(0, "audience/hot", "2026-03-06")
	s.backfill(0, "flow/outer", "2026-03-05")
	assert.ElementsMatch(t, []string{"matched 2", "matched 1"}, s.seen())
}

// cancelDelivery cancels a run while its only call hangs, and returns the run's id.
func (s *site) cancelDelivery(command ...string) string {
	s.t.Helper()
	s.answers(hanging)
	running := s.Start(command...)
	s.untilCalled(1)
	id := s.texts(`select id from sluice.run where end_datetime is null`)[0]
	s.Run(0, "runs", "cancel", id)
	running.Wait()
	s.take()
	s.answers(nil)
	return id
}

func TestARetryCallsTheCorrectedDestination(t *testing.T) {
	t.Parallel()
	s, corrected := newSite(t, 1), newReceiver(t)
	destination := func(url string) string {
		return "kind: Destination\nname: crm\nspec: {action: http, with: {url: " + url + ", timeout: 1h}}\n"
	}
	s.apply(leads, destination("$URL"), audienceOf(`onEnter: [{destination: crm}]`, `hold: {maxEntered: 0}`))
	s.heat("false")
	s.run(0)
	s.heat("id = 1")
	cancelled := s.cancelDelivery("approve", s.run(3).ID)
	s.apply(destination(corrected.URL))
	s.Run(0, "runs", "retry", cancelled)
	assert.Empty(t, s.seen())
	assert.Equal(t, []string{"entered 1"}, corrected.seen())
}

func TestARetryOfAChangedAudienceDoesNotRepeatOnEach(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(`onEach: [{action: http, with: {url: $URL, timeout: 1h}}]`)
	cancelled := s.cancelDelivery("run", "audience/hot")
	s.define(`onEach: [{action: http, with: {url: $URL/corrected}}]`)
	assert.Contains(t, s.Run(1, "runs", "retry", cancelled).Stderr, "has changed since this run began its calls")
	assert.Empty(t, s.seen())
}
