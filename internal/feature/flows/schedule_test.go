package flows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestABackfillLeavesATimeThatARetryOrAFlowHasDone(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Script("s", `schedule: {cron: "@daily"}`), marktest.Document("Flow", "f", `groups: [{name: g, run: [script/s]}], schedule: {cron: "@daily"}`))
	s.Exec(`insert into broken values ('s')`)
	s.Run(1, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-05")
	s.Exec(`delete from broken`)
	s.Run(0, "runs", "retry", s.Texts(`select id from sluice.run`)[0])
	s.Run(0, "backfill", "flow/f", "--from", "2026-03-06", "--to", "2026-03-06")
	assert.Len(t, s.Marks(), 2)
	s.Run(0, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-07")
	assert.Len(t, s.Marks(), 1)
}

func TestLabelledWorkWaitsForItsWorker(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	assert.Contains(t, s.Apply(0, marktest.Script("s", "policy: {workers: GPU}")).Stderr, "no worker with the label gpu is alive")
	s.Apply(0, marktest.Document("Flow", "inner", `groups: [{name: g, run: [script/s]}]`), marktest.Document("Flow", "outer", `groups: [{name: g, run: [flow/inner]}]`))
	commands := []*testbed.Process{s.Start("run", "script/s"), s.Start("run", "flow/outer")}
	for _, command := range commands {
		command.Logged("the work waits for `sluice worker --label")
	}
	assert.Empty(t, s.Marks())
	s.Start("worker", "--label", "ssd,gpu")
	for _, command := range commands {
		assert.Equal(t, 0, command.Wait().Status)
	}
	assert.Equal(t, []string{"s", "s"}, s.Marks())
}

func TestASchedulerPrunesAllButEachResourcesLastRuns(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Inbox, marktest.Script("a", ""), marktest.Script("b", `policy: {notify: [{channel: inbox}]}`), marktest.Document("Flow", "f", `groups: [{name: g, run: [script/a]}]`))
	for _, ref := range []string{"flow/f", "flow/f", "script/a", "script/b", "script/b"} {
		s.Run(0, "run", ref)
	}
	s.Exec(`insert into broken values ('b')`)
	s.Run(1, "run", "script/b")
	last := s.Command(1, "run", "script/b")
	const kept = `select concat_ws(' ', resource, trigger, status) from sluice.run order by create_datetime`
	s.Start("scheduler").Logged("scheduler started")
	assert.Len(t, s.Texts(kept), 9)

	s.With("SLUICE_RETENTION=1s").Start("scheduler")
	s.Until(`select (select count(*) from sluice.run) = 5 and not exists (select from sluice.notice) and not exists (select from sluice.task where run_id is null)`)
	assert.Equal(t, []string{"flow/f manual succeeded", "script/a flow succeeded", "script/a manual succeeded", "script/b manual succeeded", "script/b manual failed"}, s.Texts(kept))
	assert.Empty(t, s.Texts(`select id from sluice.task where run_id not in (select id from sluice.run) union select id from sluice.task_attempt where task_id not in (select id from sluice.task)`))
	assert.Contains(t, s.Run(0, "runs", "logs", last.ID).Stdout, "division by zero")
}
