package flows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed/marktest"
)

const diamond = `groups: [
	{name: bottom, run: [script/d], after: [left, right]}, {name: top, run: [Script/A]},
	{name: left, run: [script/b], after: [top]}, {name: right, run: [script/c, script/c2], after: [TOP]},
	{name: always, run: [script/e], after: [bottom], when: finished}]`

func applyDiamond(s *marktest.Site, more string) {
	s.Apply(0, marktest.Script("a", ""), marktest.Script("b", ""), marktest.Script("c", ""), marktest.Script("c2", ""), marktest.Script("d", ""), marktest.Script("e", ""), marktest.Document("Flow", "f", diamond+", "+more))
}

func groupStatuses(r marktest.Report) map[string]string {
	states := map[string]string{}
	for _, group := range r.Groups {
		states[group.Name] = group.Status
	}
	return states
}

func TestAFlowRunsItsGroupsInOrderAndGoesOnFromWhatFailed(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	applyDiamond(s, "")
	s.Exec(`insert into broken values ('c')`)
	failed := s.Command(1, "run", "flow/f")
	assert.Equal(t, map[string]string{"top": "succeeded", "left": "succeeded", "right": "failed", "bottom": "skipped", "always": "succeeded"}, groupStatuses(failed))
	assert.Equal(t, "in the group right, script/c ended as failed; skipped: bottom", failed.Problems[0].Error)
	marks := s.Marks()
	assert.ElementsMatch(t, []string{"a", "b", "c2", "e"}, marks)
	assert.Equal(t, []string{"a", "e"}, []string{marks[0], marks[3]})

	s.Exec(`delete from broken`)
	resumed := s.Command(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"c", "d", "e"}, s.Marks())
	assert.Equal(t, []string{"script/c", "script/d", "script/e"},
		s.Texts(`select resource from sluice.run where cause_id = ? and trigger = 'flow' order by create_datetime`, resumed.ID))
	assert.Equal(t, "failed", groupStatuses(s.Command(0, "runs", "show", failed.ID))["right"], "the first run's record stays")
}

func TestAFlowWithinAFlowGoesOnFromWhatFailedToo(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Script("a", ""), marktest.Script("b", ""), marktest.Script("c", ""),
		marktest.Document("Flow", "inner", `groups: [{name: a, run: [script/a]}, {name: b, run: [script/b], after: [a]}]`),
		marktest.Document("Flow", "outer", `groups: [{name: inner, run: [flow/inner]}, {name: c, run: [script/c], after: [inner]}]`))
	s.Exec(`insert into broken values ('b')`)
	failed := s.Command(1, "runs", "retry", s.Command(1, "run", "flow/outer").ID)
	s.Exec(`delete from broken`)
	s.Command(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"a", "b", "c"}, s.Marks())
}

func TestAFlowHandsDownWhatItsMembersLeaveOut(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Document("Parameter", "who", "value: nobody"), marktest.Script("plain", ""), marktest.Script("zero", "policy: {priority: 0}"),
		marktest.Document("Script", "own", `sql: "insert into mark (what) values (${param:who})", policy: {priority: -1}`),
		marktest.Document("Flow", "inner", `groups: [{name: all, run: [script/own, script/plain, script/zero]}]`),
		marktest.Document("Flow", "outer", `groups: [{name: all, run: [flow/inner]}], policy: {priority: 2}, schedule: {window: "00:00-24:00", timezone: UTC}`))
	s.Command(0, "run", "flow/outer", "--param", "who=me")
	assert.ElementsMatch(t, []string{"me", "plain", "zero"}, s.Marks())
	assert.Equal(t, []string{
		"flow/inner 2", "flow/outer 2", "script/own -1 00:00-24:00 UTC", "script/plain 2 00:00-24:00 UTC", "script/zero 0 00:00-24:00 UTC",
	}, s.Texts(`select concat_ws(' ', resource, priority, time_window) from sluice.task order by 1`))
	assert.Len(t, s.Texts(`select distinct fire_datetime::text from sluice.run`), 1)
}

func TestCancellingAFlowCancelsItsMembers(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Script("later", ""), marktest.Document("Script", "slow", `sql: select pg_sleep(600)`),
		marktest.Document("Flow", "inner", `groups: [{name: all, run: [script/slow]}]`),
		marktest.Document("Flow", "f", `groups: [{name: first, run: [flow/inner]}, {name: then, run: [script/later], after: [first], when: finished}]`))
	s.Start("worker")
	run := s.Command(0, "run", "flow/f", "--detach")
	s.Until(`select exists (select from pg_stat_activity where query = 'select pg_sleep(600)' and datname = current_database())`)
	s.Run(0, "runs", "cancel", run.ID)
	s.Until(`select count(*) = 3 and bool_and(status = 'cancelled') from sluice.run`)
	s.Until(`select not exists (select from pg_stat_activity where query = 'select pg_sleep(600)' and datname = current_database())`)
	assert.Equal(t, map[string]string{"first": "cancelled", "then": "skipped"}, groupStatuses(s.Command(0, "runs", "show", run.ID)))
}
