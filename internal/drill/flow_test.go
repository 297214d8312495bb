package drill

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/testbed"
)

// Each script leaves a mark that a repeat would double. The group right fails one time in three.
const (
	diamondTables = `create table mark (script text); create sequence tries`

	diamond = `
kind: Flow
name: diamond
spec:
  schedule: {cron: "* * * * * *"}
  policy: {notify: [{channel: inbox}]}
  groups:
    - {name: top, run: [script/top]}
    - {name: left, run: [script/left], after: [top]}
    - {name: right, run: [script/right], after: [top]}
    - {name: bottom, run: [script/bottom], after: [left, right]}
---
{kind: Channel, name: inbox, spec: {type: inbox}}
---
{kind: Script, name: top, spec: {sql: "insert into mark values ('script/top')"}}
---
{kind: Script, name: left, spec: {sql: "insert into mark select 'script/left' from pg_sleep(0.1)"}}
---
{kind: Script, name: bottom, spec: {sql: "insert into mark values ('script/bottom')"}}
---
kind: Script
name: right
spec:
  sql: |
    insert into mark values ('script/right');
    do 'begin if nextval(''tries'') % 3 = 1 then raise ''not yet''; end if; end'
---
{kind: Script, name: follower, spec: {sql: "insert into mark values ('script/follower')", schedule: {after: [flow/diamond], overlap: queue}}}
`

	failedFlows = `select run_id from sluice.task where type = 'FLOW_ADVANCE' and outcome = 'failed' and retried_as is null`

	// chains has each run of a member with the fire time of its flow, which a retry keeps.
	chains = `(select resource, fire_datetime, status, create_datetime, end_datetime from sluice.run where trigger = 'flow')`
)

var flowViolations = map[string]string{
	"a group that did not succeed exactly once for a firing, though its flow was resumed": `
		select script || ' at ' || flow.fire_datetime
		from (select fire_datetime from sluice.run where resource = 'flow/diamond' group by 1 having bool_or(status = 'succeeded')) flow,
			unnest('{script/top, script/left, script/right, script/bottom}'::text[]) script
		where (select count(*) from ` + chains + ` member where (resource, member.fire_datetime, status) = (script, flow.fire_datetime, 'succeeded')) <> 1`,
	"a group that started twice in one run": `
		select resource || ' in ' || cause_id from sluice.run where trigger = 'flow' group by resource, cause_id having count(*) > 1`,
	"a resumed flow that started what had not failed": `
		select member.resource from sluice.run member join sluice.run flow on flow.id = member.cause_id
		where member.trigger = 'flow' and flow.trigger = 'retry' and member.resource not in ('script/right', 'script/bottom')`,
	"a group that started before those that it is after had succeeded": `
		select later.resource || ' at ' || later.fire_datetime
		from ` + chains + ` later join (values ('left', 'top'), ('right', 'top'), ('bottom', 'left'), ('bottom', 'right')) edge (after, before)
			on later.resource = 'script/' || after
		where not exists (
			select from ` + chains + ` earlier where earlier.resource = 'script/' || before and earlier.fire_datetime = later.fire_datetime
				and earlier.status = 'succeeded' and earlier.end_datetime < later.create_datetime)`,
	"a script whose effect was lost or repeated": `
		select resource from sluice.run where resource like 'script/%' group by resource
		having count(*) filter (where status = 'succeeded') <> (select count(*) from mark where script = resource)`,
	"a completion that was not used exactly once": `
		select id from sluice.run flow where resource = 'flow/diamond'
			and (select count(*) from sluice.run where cause_id = flow.id and trigger = 'event') <> (status = 'succeeded')::int`,
	"a change between failing and not that was not told exactly once": `
		select id from (
			select id, status, lag(status, 1, 'succeeded') over (order by end_datetime) as before from sluice.run where resource = 'flow/diamond') flow
		where (select count(*) from sluice.notice where run_id = flow.id and occasion in ('failure', 'recovery')) <> (status <> before)::int`,
}

// resumeFlows retries a flow that has failed, as its operator would, among the faults.
func (k *work) resumeFlows(ctx context.Context) {
	var failed []string
	if k.retrying != nil && !k.retrying.Exited() || k.db.NewRaw(failedFlows).Scan(ctx, &failed) != nil || len(failed) == 0 {
		return
	}
	k.retrying = k.site.Start("runs", "retry", failed[0], "--detach")
}

func checkFlows(t *testing.T, db *bun.DB) {
	for what, query := range flowViolations {
		assert.Empty(t, testbed.Value[[]string](t, db, query), what)
	}
	count := func(where string) int {
		return testbed.Value[int](t, db, `select count(*) from sluice.run where resource = 'flow/diamond' and `+where)
	}
	assert.Positive(t, count(`trigger = 'retry' and status = 'succeeded'`), "no flow was resumed")
	t.Logf("the diamond fired %d times; %d runs failed, and %d retries succeeded",
		count(`trigger = 'schedule'`), count(`status = 'failed'`), count(`trigger = 'retry' and status = 'succeeded'`))
}
