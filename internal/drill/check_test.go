package drill

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/models"
)

// statusLog records every change of a task's status, as the database saw it.
const statusLog = `
	create table status_change (before text, after text);
	create function log_status() returns trigger language plpgsql as
		'begin insert into status_change values (old.status, new.status); return null; end';
	create trigger log_status after update on sluice.task for each row when (old.status <> new.status) execute function log_status()`

// Each query lists what must not be there.
var violations = map[string]string{
	"a task that failed for a fault": `
		select type || ': ' || error_reason from sluice.task where outcome = 'failed' and summary is distinct from '2024/12-31/job.zip'
			and not (resource = 'script/right' and error_reason like '%not yet%')
			and not (resource = 'flow/diamond' and error_reason = 'in the group right, script/right ended as failed; skipped: bottom')`,
	"a ledger entry that was lost or repeated": `
		select id from sluice.task where type = 'ledger.write'
			and array(select step from ledger where task_id = task.id order by 1) <> '{1,2,3}'`,
	"a spawn that was lost or repeated": `
		select id from sluice.run where resource = 'task/ledger' and (tasks_total, counters) <> (9, '{"entries": 24}'::jsonb)`,
	"a run whose tally is not its tasks'": `
		select id from sluice.run where end_datetime is null or (tasks_total, tasks_ok, tasks_partial, tasks_failed) <> (
			select count(*), count(*) filter (where outcome = 'ok'), count(*) filter (where outcome = 'partial'),
				count(*) filter (where outcome = 'failed') from sluice.task where run_id = run.id)`,
	"a firing with two runs": `
		select resource || ' at ' || fire_datetime from sluice.run where trigger = 'schedule' group by resource, fire_datetime having count(*) > 1`,
	"an attempt that is open, out of order, or after the one that finished": `
		select task_id from (
			select *, row_number() over attempts as place, lead(start_datetime) over attempts as next
			from sluice.task_attempt window attempts as (partition by task_id order by number)) attempt
		where end_datetime is null or number <> place or next is not null and result = 'finished'
			or next is null and result not in ('finished', 'failed')`,
	"a step that is still owed": `select key from sluice.delivery where due`,
	"a count of deliveries that is not theirs": `
		select count(*)::text from sluice.delivery where status = 'delivered'
		having count(*) <> (select sum((counters->>'delivered')::int) from sluice.run)`,
	"a file that was read twice": `select uri from sluice.archive where generation <> 1`,
}

func check(t *testing.T, db, undisturbed *bun.DB) {
	same := []string{
		`select row(uri, state, read, duplicate, rejected)::text from sluice.archive`,
		`select row(uri, row_number, column_name, value)::text from sluice.rejected_row`,
		`select row(resource, sum((counters->>'read')::int), sum((counters->>'duplicate')::int), sum((counters->>'rejected')::int))::text
			from sluice.run where resource like 'sync/example.com/user%' group by resource`,
		rowsOf("tag"),
	}
	for _, each := range record.Types() {
		same = append(same, rowsOf(each.Name), rowsOf(each.SourceTable()))
	}
	for _, query := range same {
		want, got := testbed.Value[[]string](t, undisturbed, query+` order by 1`), testbed.Value[[]string](t, db, query+` order by 1`)
		assert.NotEmpty(t, want, query)
		assert.True(t, assert.ObjectsAreEqual(want, got), "%s: %d rows, which are not the undisturbed %d", query, len(got), len(want))
	}
	for what, query := range violations {
		assert.Empty(t, testbed.Value[[]string](t, db, query), what)
	}
	checkFlows(t, db)
	type change struct{ Before, After models.Status }
	for _, c := range testbed.Value[[]change](t, db, `select distinct * from status_change`) {
		assert.True(t, c.Before.CanBecome(c.After), "a task went from %s to %s", c.Before, c.After)
	}

	count := func(from string) int { return testbed.Value[int](t, db, `select count(*) from `+from) }
	assert.Positive(t, count(`ledger`))
	t.Logf("%d runs, %d tasks, %d source rows of jobs, %d ledger entries; %d attempts were interrupted, %d handed back at a shutdown",
		count(`sluice.run`), count(`sluice.task`), count(`job_source`), count(`ledger`),
		count(`sluice.task_attempt where result = 'interrupted'`), count(`sluice.task_attempt where result = 'released'`))
	if !t.Failed() {
		t.Log("nothing was lost, and nothing was done twice")
	}
}

func rowsOf(table string) string {
	return `select md5((to_jsonb(t) - 'create_datetime' - 'update_datetime')::text) from ` + table + ` t`
}
