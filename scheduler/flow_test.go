package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const diamond = `groups: [
	{name: bottom, run: [script/d], after: [left, right]}, {name: top, run: [Script/A]},
	{name: left, run: [script/b], after: [top]}, {name: right, run: [script/c, script/c2], after: [TOP]},
	{name: always, run: [script/e], after: [bottom], when: finished}]`

func (s *site) applyDiamond(more string) {
	s.Apply(0, marker("a", ""), marker("b", ""), marker("c", ""), marker("c2", ""), marker("d", ""), marker("e", ""), document("Flow", "f", diamond+", "+more))
}

func (r report) groups() map[string]string {
	states := map[string]string{}
	for _, group := range r.Groups {
		states[group.Name] = group.Status
	}
	return states
}

func TestAFlowRunsItsGroupsInOrderAndGoesOnFromWhatFailed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.applyDiamond("")
	s.exec(`insert into broken values ('c')`)
	failed := s.command(1, "run", "flow/f")
	assert.Equal(t, map[string]string{"top": "succeeded", "left": "succeeded", "right": "failed", "bottom": "skipped", "always": "succeeded"}, failed.groups())
	assert.Equal(t, "in the group right, script/c ended as failed; skipped: bottom", failed.Problems[0].Error)
	marks := s.marks()
	assert.ElementsMatch(t, []string{"a", "b", "c2", "e"}, marks)
	assert.Equal(t, []string{"a", "e"}, []string{marks[0], marks[3]})

	s.exec(`delete from broken`)
	resumed := s.command(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"c", "d", "e"}, s.marks())
	assert.Equal(t, []string{"script/c", "script/d", "script/e"},
		s.texts(`select resource from sluice.run where cause_id = ? and trigger = 'flow' order by create_datetime`, resumed.ID))
	assert.Equal(t, "failed", s.command(0, "runs", "show", failed.ID).groups()["right"], "the first run's record stays")
}

func TestAFlowWithinAFlowGoesOnFromWhatFailedToo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("a", ""), marker("b", ""), marker("c", ""),
		document("Flow", "inner", `groups: [{name: a, run: [script/a]}, {name: b, run: [script/b], after: [a]}]`),
		document("Flow", "outer", `groups: [{name: inner, run: [flow/inner]}, {name: c, run: [script/c], after: [inner]}]`))
	s.exec(`insert into broken values ('b')`)
	failed := s.command(1, "runs", "retry", s.command(1, "run", "flow/outer").ID)
	s.exec(`delete from broken`)
	s.command(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"a", "b", "c"}, s.marks())
}

func TestAFlowHandsDownWhatItsMembersLeaveOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, document("Parameter", "who", "value: nobody"), marker("plain", ""), marker("zero", "policy: {priority: 0}"),
		document("Script", "own", `sql: "insert into mark (what) values (${param:who})", policy: {priority: -1}`),
		document("Flow", "inner", `groups: [{name: all, run: [script/own, script/plain, script/zero]}]`),
		document("Flow", "outer", `groups: [{name: all, run: [flow/inner]}], policy: {priority: 2}, schedule: {window: "00:00-24:00", timezone: UTC}`))
	s.command(0, "run", "flow/outer", "--param", "who=me")
	assert.ElementsMatch(t, []string{"me", "plain", "zero"}, s.marks())
	assert.Equal(t, []string{
		"flow/inner 2", "flow/outer 2", "script/own -1 00:00-24:00 UTC", "script/plain 2 00:00-24:00 UTC", "script/zero 0 00:00-24:00 UTC",
	}, s.texts(`select concat_ws(' ', resource, priority, time_window) from sluice.task order by 1`))
	assert.Len(t, s.texts(`select distinct fire_datetime::text from sluice.run`), 1)
}

func TestCancellingAFlowCancelsItsMembers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("later", ""), document("Script", "slow", `sql: select pg_sleep(600)`),
		document("Flow", "inner", `groups: [{name: all, run: [script/slow]}]`),
		document("Flow", "f", `groups: [{name: first, run: [flow/inner]}, {name: then, run: [script/later], after: [first], when: finished}]`))
	s.Start("worker")
	run := s.command(0, "run", "flow/f", "--detach")
	s.until(`select exists (select from pg_stat_activity where query = 'select pg_sleep(600)' and datname = current_database())`)
	s.Run(0, "runs", "cancel", run.ID)
	s.until(`select count(*) = 3 and bool_and(status = 'cancelled') from sluice.run`)
	s.until(`select not exists (select from pg_stat_activity where query = 'select pg_sleep(600)' and datname = current_database())`)
	assert.Equal(t, map[string]string{"first": "cancelled", "then": "skipped"}, s.command(0, "runs", "show", run.ID).groups())
}

func TestAMemberThatCannotStartFailsItsGroup(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("after", ""), document("Plan", "off", `source: "https://example.com/a/b", disabled: true`),
		document("Flow", "f", `groups: [{name: a, run: [plan/off]}, {name: b, run: [script/after], after: [a], when: finished}]`))
	run := s.command(1, "run", "flow/f")
	require.Len(t, run.Problems, 1)
	assert.Contains(t, run.Problems[0].Error, "plan/off could not start: plan/off is disabled")
	assert.Equal(t, []string{"after"}, s.marks())
}
