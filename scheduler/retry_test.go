package scheduler_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

const (
	wrongSQL     = `sql: "select 1 / 0, ${param:who}, ${param:dropped}", schedule: {cron: "@daily"}`
	correctedSQL = `sql: "insert into mark (what) values (concat_ws(' ', ${run:date}::text, ${param:who}::text, ${param:added}::text))", ` +
		`schedule: {cron: "@daily"}`
)

// failAndCorrect fails a run of a script for a past day, corrects the script, and returns the run's id.
func (s *site) failAndCorrect() string {
	s.t.Helper()
	s.Apply(0, document("Parameter", "who", "value: nobody"), document("Parameter", "dropped", "value: 1"), document("Script", "s", wrongSQL))
	s.Run(1, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-05", "--param", "who=me", "--param", "dropped=2")
	s.Apply(0, document("Parameter", "added", "query: select 7"), document("Script", "s", correctedSQL))
	return s.texts(`select id from sluice.run where resource = 'script/s'`)[0]
}

func TestARetryRunsTheCorrectedScriptForTheSameTimeAndParameters(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	failed := s.failAndCorrect()
	s.Run(0, "delete", "parameter/dropped")
	retried := s.command(0, "runs", "retry", failed)
	assert.Equal(t, []string{"2026-03-05 me 7"}, s.marks())
	assert.Equal(t, []string{"retry 2"}, s.texts(`select trigger || ' ' || resource_version from sluice.run where id = ?`, retried.ID))
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "not been retried already")
}

func TestATaskRetryTakesTheResourceAsItIsNow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.failAndCorrect()
	s.Run(0, "task", "retry", s.texts(`select id from sluice.task`)[0])
	assert.Equal(t, []string{"2026-03-05 me 7"}, s.marks())

	s.Start("worker")
	s.Apply(0, document("Script", "waiting", `sql: select 1 / 0, policy: {retry: {delay: 1h}}`))
	s.Run(0, "run", "script/waiting", "--detach")
	s.until(`select exists (select from sluice.task where status = 'ERROR')`)
	s.Apply(0, marker("waiting", ""))
	s.Run(0, "task", "retry", s.texts(`select id from sluice.task where status = 'ERROR'`)[0])
	assert.Equal(t, []string{"waiting"}, s.marks(), "also of a task that waits for its next attempt")
}

func TestARetryIsRefusedIfTheScriptIsDeletedOrMayHaveCommitted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	failed := s.failAndCorrect()
	s.exec(`update sluice.task set checkpoint = '{"committing": {"id": "1"}}'`)
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "may have committed")
	s.Run(0, "delete", "script/s")
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "has been deleted since")
	assert.Empty(t, s.marks())
}

func TestARetryOfATaskResourceRepeatsNoWork(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	define := func(word, policy string) {
		s.Apply(0, document("Parameter", "n", "query: select 7"), document("Task", "t", `type: mark, args: "`+word+` ${param:n}", policy: {`+policy+`}`))
	}
	s.exec(`alter table mark add constraint closed check (false)`)
	define("old", "retry: {max: 0}")
	run := s.command(1, "run", "task/t").ID
	const open = `retried_as is null and status <> 'FINISHED'`
	s.exec(`update sluice.task set checkpoint = '1' where ` + open)

	define("old", "retry: {max: 0}, priority: 2, timeout: 2h, logLevel: debug")
	run = s.command(1, "runs", "retry", run).ID
	assert.Equal(t, []string{`mark "old 7" 1 2 7200000 -4`},
		s.texts(`select concat_ws(' ', type, args, checkpoint, priority, timeout_ms, log_level) from sluice.task where `+open),
		"with only a new policy it goes on from its checkpoint")

	define("new", "retry: {max: 0}")
	assert.Contains(t, s.Run(1, "runs", "retry", run).Stderr, "a part of its work with the old arguments")
	s.exec(`update sluice.task set checkpoint = null where ` + open + `; alter table mark drop constraint closed`)
	s.command(0, "runs", "retry", run)
	assert.Equal(t, []string{`"new 7"`}, s.marks())
}

func TestARetryOfSpawnedTasksDoesNotRunTheirChangedParentAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`alter table mark add constraint picky check (what <> '"b"')`)
	s.Apply(0, document("Task", "t", `type: spawn, args: [a, b], policy: {retry: {max: 0}}`))
	run := s.command(3, "run", "task/t").ID
	s.Apply(0, document("Task", "t", `type: spawn, args: [a, b, c], policy: {retry: {max: 0}}`))
	run = s.command(1, "runs", "retry", run).ID
	s.exec(`alter table mark drop constraint picky`)
	s.Apply(0, document("Task", "t", `type: spawn, args: [d]`))
	s.command(0, "runs", "retry", run)
	assert.Equal(t, []string{`"a"`, `"b"`}, s.marks())
}

func TestARetryOfAChangedFlowRunsItsPresentGroups(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`insert into broken values ('wrong')`)
	s.Apply(0, marker("a", ""), marker("wrong", ""), marker("right", ""), marker("c", ""), document("Flow", "f",
		`groups: [{name: a, run: [script/a]}, {name: b, run: [script/wrong], after: [a]}, {name: c, run: [script/c], after: [b]}]`))
	failed := s.command(1, "run", "flow/f")
	s.Apply(0, document("Flow", "f", `groups: [{name: c, run: [script/c], after: [b]}, {name: b, run: [script/right]}, {name: renamed, run: [script/a]}]`))
	assert.Equal(t, map[string]string{"renamed": "succeeded", "b": "succeeded", "c": "succeeded"}, s.command(0, "runs", "retry", failed.ID).groups())
	assert.Equal(t, []string{"a", "right", "c"}, s.marks())
}

func TestAFlowsRetryDoesNotRepeatAMemberThatWasRetriedByItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`insert into broken values ('a')`)
	s.Apply(0, marker("a", ""), marker("b", ""),
		document("Flow", "f", `groups: [{name: a, run: [script/a]}, {name: b, run: [script/b], after: [a]}], policy: {priority: 2}`))
	failed := s.command(1, "run", "flow/f")
	s.Apply(0, document("Script", "a", `sql: "insert into mark (what) values ('corrected')"`))
	s.Run(0, "runs", "retry", s.texts(`select id from sluice.run where resource = 'script/a'`)[0])
	s.Run(0, "runs", "retry", failed.ID)
	assert.Equal(t, []string{"corrected", "b"}, s.marks())
	assert.Equal(t, []string{"2"}, s.texts(`select distinct priority::text from sluice.task`), "the member's retry keeps the flow's policy")
}

func TestAFlowsRetryRepeatsNothingThatAMemberHasDone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`insert into broken values ('s'); alter table mark add constraint picky check (what <> '"b"')`)
	s.Apply(0, marker("s", ""), document("Task", "t", `type: spawn, args: [a, b]`),
		document("Flow", "f", `groups: [{name: g, run: [script/s, task/t]}], policy: {retry: {max: 0}}`))
	run := s.command(1, "run", "flow/f").ID
	s.exec(`update sluice.task set checkpoint = '{"committing": {"id": "1"}}' where type = 'SCRIPT_RUN'`)
	s.Apply(0, document("Script", "s", `sql: "insert into mark (what) values ('twice')"`))
	run = s.command(1, "runs", "retry", run).ID
	s.exec(`alter table mark drop constraint picky`)
	last := s.command(1, "runs", "retry", run)
	assert.Equal(t, []string{`"a"`, `"b"`}, s.marks())
	require.Len(t, last.Problems, 1)
	assert.Contains(t, last.Problems[0].Error, "may have committed")
}

// upgrade takes out what the migration for retries, backfills and calendars adds, and runs it again.
func (s *site) upgrade() {
	s.t.Helper()
	s.exec(`alter table sluice.run drop started_with; alter table sluice.resource drop pruned_from, drop pruned_to; drop table sluice.imported_day`)
	paths, err := filepath.Glob("../migrations/*_retry_backfill.sql")
	require.NoError(s.t, err)
	script, err := os.ReadFile(paths[0])
	require.NoError(s.t, err)
	_, err = s.DB.DB.ExecContext(s.t.Context(), `set local search_path = sluice, public; `+string(script))
	require.NoError(s.t, err)
}

func TestARunFromBeforeTheUpgradeIsRetriedInTheSameWay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	failed := s.failAndCorrect()
	s.Apply(0, document("Task", "t", `type: mark, args: "${param:added} ", policy: {retry: {max: 0}}`))
	s.exec(`alter table mark rename to away`)
	unchanged := s.command(1, "runs", "retry", s.command(1, "run", "task/t").ID).ID
	s.exec(`alter table away rename to mark; update sluice.task set checkpoint = '1' where type = 'mark'`)
	s.upgrade()
	s.Run(0, "runs", "retry", failed)
	retried := s.command(0, "runs", "retry", unchanged)
	assert.Equal(t, []string{"2026-03-05 me 7", `"7 "`}, s.marks())
	assert.Equal(t, "1", testbed.Value[string](t, s.DB, `select checkpoint::text from sluice.task where run_id = ?`, retried.ID))
}

func TestARetryWhoseFirstTryWasPrunedBeforeTheUpgradeRunsTheCorrectedScript(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, document("Script", "s", `sql: select 1 / 0`))
	second := s.command(1, "runs", "retry", s.command(1, "run", "script/s").ID).ID
	s.exec(`delete from sluice.task where run_id <> ?0; delete from sluice.run where id <> ?0`, second)
	s.upgrade()
	s.Apply(0, marker("s", ""))
	s.Run(0, "runs", "retry", second)
	assert.Equal(t, []string{"s"}, s.marks())
}
