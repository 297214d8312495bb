package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/testbed"
)

func TestWhatCouldNeverWorkIsRefusedByLine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("a", ""), marker("b", `schedule: {after: [script/a]}`), document("Flow", "f", `groups: [{name: g, run: [script/a]}]`),
		document("Calendar", "plain", ""), document("Limit", "l", "calls: 1, per: 1s"))
	inScript := func(field, value string) string {
		return fmt.Sprintf("kind: Script\nname: a\nspec:\n  sql: select 1\n  %s:\n    %s", field, value)
	}
	flow := func(group string) string {
		return "kind: Flow\nname: f\nspec:\n  groups:\n    - {name: g, run: [script/a], after: [h]}\n    - " + group
	}
	for document, why := range map[string]string{
		inScript("schedule", `cron: "0 25 * * *"`):                                    `line 6: spec.schedule.cron: "0 25 * * *" is not a cron expression`,
		inScript("schedule", `cron: "0 0 31 4 *"`):                                    "line 6: spec.schedule.cron: \"0 0 31 4 *\" never fires",
		inScript("schedule", "{every: 1h, timezone: Asia/Beijing}"):                   `line 6: spec.schedule.timezone: "Asia/Beijing" is not a time zone`,
		inScript("schedule", "at: 2020-01-01 09:00"):                                  "line 6: spec.schedule.at: it would never fire: that time has passed",
		inScript("schedule", "{every: 1h, end: 2020-01-01}"):                          "line 6: spec.schedule.end: it would never fire: its end has passed",
		inScript("schedule", "{every: 1h, start: 2099-02-01, end: 2099-01-01}"):       "line 6: spec.schedule.end: it is before start",
		inScript("schedule", `{cron: "@yearly", start: 2099-02-01, end: 2099-03-01}`): "line 5: spec.schedule: it would never fire: none of its times lies between",
		inScript("schedule", `{cron: "0 9 * * 0", calendar: plain}`):                  "line 6: spec.schedule.calendar: it would never fire: none of its times is on a working day",
		inScript("schedule", "{every: 1h, calendar: nope}"):                           `line 6: spec.schedule.calendar: there is no Calendar named "nope"`,
		inScript("schedule", "timezone: UTC"):                                         "line 5: spec.schedule: it would never fire: give it cron",
		inScript("schedule", `{every: 1h, cron: "@daily"}`):                           "choose one of cron, every and at",
		inScript("schedule", "{window: 09:00-18:00, calendar: plain}"):                "line 5: spec.schedule: calendar, start and end are about firings",
		inScript("schedule", "every: 1500ms"):                                         "line 6: spec.schedule.every: it must be a whole number of seconds",
		inScript("schedule", "{every: 1h, overlap: wait}"):                            `"wait" is not one of skip, queue, replace`,
		inScript("schedule", "after: [script/a]"):                                     "line 6: spec.schedule.after[0]: this makes a cycle",
		inScript("schedule", "after: [script/b]"):                                     "script/b → script/a → script/b",
		inScript("schedule", "after: [limit/l]"):                                      "limit/l is not something that runs",
		inScript("schedule", "after: [alpha]"):                                        "not of the form KIND/NAME",
		inScript("policy", "notify: [{channel: nope}]"):                               `line 6: spec.policy.notify[0].channel: there is no Channel named "nope"`,
		inScript("policy", "notify: [{channel: nope, on: [failed]}]"):                 `"failed" is not one of failure`,
		inScript("policy", "workers: big box"):                                        "line 6: spec.policy.workers: \"big box\" is not a label",
		script("a", "select ${param:nope}"):                                           `line 3: spec.sql: there is no Parameter named "nope"`,
		document("Task", "t", `type: mark, args: ["${param:nope}"]`):                  `line 3: spec.args: there is no Parameter named "nope"`,
		document("Parameter", "p", "type: date, value: 31/12/2026"):                   "line 3: spec.value: \"31/12/2026\" is not a date",
		document("Calendar", "c", "days: [{date: 2026-10-10}]"):                       "spec.days[0].isOffDay: it is required",
		flow("{name: h, run: [script/b], after: [g]}"):                                "line 6: spec.groups[1].after[0]: this makes a cycle, in which each waits for the next: h → g → h",
		flow("{name: i, run: [script/b]}"):                                            `line 5: spec.groups[0].after[0]: the flow has no group named "h"`,
		flow("{name: h, run: [flow/f]}"):                                              "line 6: spec.groups[1].run[0]: this makes a cycle",
		flow("{name: h, run: [script/b]}\n  schedule: {after: [script/b]}"):           "flow/f → script/a → script/b → flow/f",
	} {
		assert.Contains(t, s.Apply(1, document).Stderr, why)
	}
	assert.Contains(t, s.Run(1, "delete", "script/a").Stderr, "used by flow/f, script/b")
}

func TestAScheduleThatHasRunItsCourseCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Start("up", "--listen", "127.0.0.1:0").Logged("scheduler started")
	once := marker("s", "schedule: {at: "+time.Now().Add(4*time.Second).Format(time.RFC3339)+"}")
	s.Apply(0, once)
	s.until(`select exists (select from mark) and (select next_datetime is null from sluice.schedule)`)
	assert.Contains(t, s.Apply(0, once).Stderr, "it fires no more: that time has passed")
	assert.Equal(t, "[]\n", s.Run(0, "next", "script/s", "--json").Stdout)
}

func TestNextPrintsTimesInTheSchedulesZone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.Contains(t, s.Apply(0, marker("s", `schedule: {cron: "30 2 * * *", timezone: America/New_York}`), marker("bare", "")).Stdout, "T02:30:00-0")
	assert.Equal(t, []string{"2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"},
		testbed.JSON[[]string](t, s.Run(0, "next", "script/s", "--from", "2027-03-13T07:30:00Z", "--count", "2", "--json")))
	assert.Contains(t, s.Run(1, "next", "script/bare").Stderr, "script/bare has no schedule")
	s.Run(2, "next", "script/s", "--from", "tomorrow")
	s.Run(2, "next", "script/s", "--count", "0")
}

func TestAPauseOutlastsAFileThatSaysNothingOfIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	paused := func() bool { return testbed.Value[bool](t, s.DB, `select rule -> 'paused' is not null from sluice.schedule`) }
	with := func(more string) string { return marker("s", "schedule: {every: 1h, "+more+"}") }
	s.Apply(0, with(""))
	s.Run(0, "pause", "script/s")
	s.Run(0, "pause", "script/s")
	assert.Contains(t, s.Run(0, "get", "script/s").Stdout, "paused: true")
	assert.Contains(t, s.Apply(0, with("")).Stderr, "it stays paused")
	assert.True(t, paused())
	s.Apply(0, with("paused: false"))
	assert.False(t, paused())

	s.Apply(0, with("paused: true"))
	s.Apply(0, with(""))
	assert.False(t, paused(), "a file's own pause ends with its line")
	s.Apply(0, with("paused: true"))
	assert.Contains(t, s.Run(0, "resume", "script/s").Stdout, "next")
	assert.False(t, paused())
}

func TestABackfillRunsEachMissingTimeInOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`insert into broken values ('2026-03-09')`)
	s.Apply(0, document("Calendar", "weekdays", ""), document("Script", "s", `schedule: {cron: "30 0 * * *", calendar: weekdays},
		sql: "insert into mark (what) values (${run:date}); select 1 / (1 - count(*)) from broken where what::date = ${run:date}"`))
	backfill := func(status int, flags ...string) (statuses []string) {
		for _, f := range testbed.JSON[[]struct{ Status string }](t, s.Run(status, append([]string{"backfill", "script/s", "--json", "--from", "2026-03-05", "--to", "2026-03-10"}, flags...)...)) {
			statuses = append(statuses, f.Status)
		}
		return statuses
	}
	assert.Equal(t, []string{"", "", "", ""}, backfill(0, "--dry-run"))
	assert.Equal(t, []string{"succeeded", "succeeded", "failed", "succeeded"}, backfill(1))
	assert.Equal(t, []string{"2026-03-05", "2026-03-06", "2026-03-10"}, s.marks())
	s.exec(`delete from broken`)
	backfill(0)
	assert.Equal(t, []string{"2026-03-09"}, s.marks())
	backfill(0, "--force")
	assert.Len(t, s.marks(), 4)

	assert.Contains(t, s.Run(2, "backfill", "script/s", "--from", "2000-01-01").Stderr, "more than 1000 fire times")
	assert.Contains(t, s.Run(2, "backfill", "script/s", "--from", "2099-01-01").Stderr, "has not come yet")
}

func TestABackfillLeavesATimeThatARetryOrAFlowHasDone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, marker("s", `schedule: {cron: "@daily"}`), document("Flow", "f", `groups: [{name: g, run: [script/s]}], schedule: {cron: "@daily"}`))
	s.exec(`insert into broken values ('s')`)
	s.Run(1, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-05")
	s.exec(`delete from broken`)
	s.Run(0, "runs", "retry", s.texts(`select id from sluice.run`)[0])
	s.Run(0, "backfill", "flow/f", "--from", "2026-03-06", "--to", "2026-03-06")
	assert.Len(t, s.marks(), 2)
	s.Run(0, "backfill", "script/s", "--from", "2026-03-05", "--to", "2026-03-07")
	assert.Len(t, s.marks(), 1)
}

func TestLabelledWorkWaitsForItsWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	assert.Contains(t, s.Apply(0, marker("s", "policy: {workers: GPU}")).Stderr, "no worker with the label gpu is alive")
	s.Apply(0, document("Flow", "inner", `groups: [{name: g, run: [script/s]}]`), document("Flow", "outer", `groups: [{name: g, run: [flow/inner]}]`))
	commands := []*testbed.Process{s.Start("run", "script/s"), s.Start("run", "flow/outer")}
	for _, command := range commands {
		command.Logged("the work waits for `sluice worker --label")
	}
	assert.Empty(t, s.marks())
	s.Start("worker", "--label", "ssd,gpu")
	for _, command := range commands {
		assert.Equal(t, 0, command.Wait().Status)
	}
	assert.Equal(t, []string{"s", "s"}, s.marks())
}

func TestASchedulerPrunesAllButEachResourcesLastRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, inbox, marker("a", ""), marker("b", `policy: {notify: [{channel: inbox}]}`), document("Flow", "f", `groups: [{name: g, run: [script/a]}]`))
	for _, ref := range []string{"flow/f", "flow/f", "script/a", "script/b", "script/b"} {
		s.Run(0, "run", ref)
	}
	s.exec(`insert into broken values ('b')`)
	s.Run(1, "run", "script/b")
	last := s.command(1, "run", "script/b")
	const kept = `select concat_ws(' ', resource, trigger, status) from sluice.run order by create_datetime`
	s.Start("scheduler").Logged("scheduler started")
	assert.Len(t, s.texts(kept), 9)

	s.With("SLUICE_RETENTION=1s").Start("scheduler")
	s.until(`select (select count(*) from sluice.run) = 5 and not exists (select from sluice.notice) and not exists (select from sluice.task where run_id is null)`)
	assert.Equal(t, []string{"flow/f manual succeeded", "script/a flow succeeded", "script/a manual succeeded", "script/b manual succeeded", "script/b manual failed"}, s.texts(kept))
	assert.Empty(t, s.texts(`select id from sluice.task where run_id not in (select id from sluice.run) union select id from sluice.task_attempt where task_id not in (select id from sluice.task)`))
	assert.Contains(t, s.Run(0, "runs", "logs", last.ID).Stdout, "division by zero")
}
