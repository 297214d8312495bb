package flows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestARetryOfAChangedFlowRunsItsPresentGroups(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values ('wrong')`)
	s.Apply(0, marktest.Script("a", ""), marktest.Script("wrong", ""), marktest.Script("right", ""), marktest.Script("c", ""), marktest.Document("Flow", "f",
		`groups: [{name: a, run: [script/a]}, {name: b, run: [script/wrong], after: [a]}, {name: c, run: [script/c], after: [b]}]`))
	failed := s.Command(1, "run", "flow/f")
	s.Apply(0, marktest.Document("Flow", "f", `groups: [{name: c, run: [script/c], after: [b]}, {name: b, run: [script/right]}, {name: renamed, run: [script/a]}]`))
	assert.Equal(t, map[string]string{"renamed": "succeeded", "b": "succeeded", "c": "succeeded"}, groupStatuses(s.Command(0, "runs", "retry", failed.ID)))
	assert.Equal(t, []string{"a", "right", "c"}, s.Marks())
}

func TestAFlowsRetryDoesNotRepeatAMemberThatWasRetriedByItself(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values ('a')`)
	s.Apply(0, marktest.Script("a", ""), marktest.Script("b", ""),
		marktest.Document("Flow", "f", `groups: [{name: a, run: [script/a]}, {name: b, run: [script/b], after: [a]}], policy: {priority: 2}`))
	failed := s.Command(1, "run", "flow/f")
	s.Apply(0, marktest.Document("Script", "a", `sql: "insert into mark (what) values ('corrected')"`))
	s.Run(0, "runs", "retry", s.Texts(`select id from sluice.run where resource = 'script/a'`)[0])
	s.Run(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"corrected", "b"}, s.Marks())
	assert.Equal(t, []string{"2"}, s.Texts(`select distinct priority::text from sluice.task`), "the member's retry keeps the flow's policy")
}

func TestAFlowsRetryRepeatsNothingThatAMemberHasDone(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Exec(`insert into broken values ('s'); alter table mark add constraint picky check (what <> '"b"')`)
	s.Apply(0, marktest.Script("s", ""), marktest.Document("Task", "t", `type: spawn, args: [a, b]`),
		marktest.Document("Flow", "f", `groups: [{name: g, run: [script/s, task/t]}], policy: {retry: {max: 0}}`))
	run := s.Command(1, "run", "flow/f").ID
	s.Exec(`update sluice.task set checkpoint = '{"committing": {"id": "1"}}' where type = 'SCRIPT_RUN'`)
	s.Apply(0, marktest.Document("Script", "s", `sql: "insert into mark (what) values ('twice')"`))
	run = s.Command(1, "runs", "retry", run).ID
	s.Exec(`alter table mark drop constraint picky`)
	last := s.Command(1, "runs", "retry", run)
	assert.Equal(t, []string{`"a"`, `"b"`}, s.Marks())
	require.Len(t, last.Problems, 1)
	assert.Contains(t, last.Problems[0].Error, "may have committed")
}
