package scripts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

const (
	wrongSQL     = `sql: "select 1 / 0, ${param:who}, ${param:dropped}", schedule: {cron: "@daily"}`
	correctedSQL = `sql: "insert into mark (what) values (concat_ws(' ', ${run:date}::text, ${param:who}::text, ${param:added}::text))", ` +
		`schedule: {cron: "@daily"}`
)

// failAndCorrect fails a run of a script for a past day, corrects the script, and returns the run's id.
func failAndCorrect(s *marktest.Site) string {
	s.T.Helper()
	s.Apply(0, marktest.Document("Parameter", "who", "value: nobody"), marktest.Document("Parameter", "dropped", "value: 1"), marktest.Document("Script", "s", wrongSQL))
	s.Run(1, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-05", "--param", "who=me", "--param", "dropped=2")
	s.Apply(0, marktest.Document("Parameter", "added", "query: select 7"), marktest.Document("Script", "s", correctedSQL))
	return s.Texts(`select id from sluice.run where resource = 'script/s'`)[0]
}

func TestARetryRunsTheCorrectedScriptForTheSameTimeAndParameters(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	failed := failAndCorrect(s)
	s.Run(0, "delete", "parameter/dropped")
	retried := s.Command(0, "runs", "retry", failed)
	assert.Equal(t, []string{"2026-03-05 me 7"}, s.Marks())
	assert.Equal(t, []string{"retry 2"}, s.Texts(`select trigger || ' ' || resource_version from sluice.run where id = ?`, retried.ID))
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "not been retried already")
}

func TestATaskRetryTakesTheResourceAsItIsNow(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	failAndCorrect(s)
	s.Run(0, "task", "retry", s.Texts(`select id from sluice.task`)[0])
	assert.Equal(t, []string{"2026-03-05 me 7"}, s.Marks())

	s.Start("worker")
	s.Apply(0, marktest.Document("Script", "waiting", `sql: select 1 / 0, policy: {retry: {delay: 1h}}`))
	s.Run(0, "run", "script/waiting", "--detach")
	s.Until(`select exists (select from sluice.task where status = 'ERROR')`)
	s.Apply(0, marktest.Script("waiting", ""))
	s.Run(0, "task", "retry", s.Texts(`select id from sluice.task where status = 'ERROR'`)[0])
	assert.Equal(t, []string{"waiting"}, s.Marks(), "also of a task that waits for its next attempt")
}

func TestARetryIsRefusedIfTheScriptIsDeletedOrMayHaveCommitted(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	failed := failAndCorrect(s)
	s.Exec(`update sluice.task set checkpoint = '{"committing": {"id": "1"}}'`)
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "may have committed")
	s.Run(0, "delete", "script/s")
	assert.Contains(t, s.Run(1, "runs", "retry", failed).Stderr, "has been deleted since")
	assert.Empty(t, s.Marks())
}

func TestARunFromBeforeTheUpgradeIsRetriedInTheSameWay(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	failed := failAndCorrect(s)
	s.Apply(0, marktest.Document("Task", "t", `type: mark, args: "${param:added} ", policy: {retry: {max: 0}}`))
	s.Exec(`alter table mark rename to away`)
	unchanged := s.Command(1, "runs", "retry", s.Command(1, "run", "task/t").ID).ID
	s.Exec(`alter table away rename to mark; update sluice.task set checkpoint = '1' where type = 'mark'`)
	s.Upgrade()
	s.Run(0, "runs", "retry", failed)
	retried := s.Command(0, "runs", "retry", unchanged)
	assert.Equal(t, []string{"2026-03-05 me 7", `"7 "`}, s.Marks())
	assert.Equal(t, "1", testbed.Value[string](t, s.DB, `select checkpoint::text from sluice.task where run_id = ?`, retried.ID))
}

func TestARetryWhoseFirstTryWasPrunedBeforeTheUpgradeRunsTheCorrectedScript(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Document("Script", "s", `sql: select 1 / 0`))
	second := s.Command(1, "runs", "retry", s.Command(1, "run", "script/s").ID).ID
	s.Exec(`delete from sluice.task where run_id <> ?0; delete from sluice.run where id <> ?0`, second)
	s.Upgrade()
	s.Apply(0, marktest.Script("s", ""))
	s.Run(0, "runs", "retry", second)
	assert.Equal(t, []string{"s"}, s.Marks())
}
