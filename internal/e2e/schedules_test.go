package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

func TestAMemberThatCannotStartFailsItsGroup(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Script("after", ""), marktest.Document("Plan", "off", `source: "https://example.com/a/b", disabled: true`),
		marktest.Document("Flow", "f", `groups: [{name: a, run: [plan/off]}, {name: b, run: [script/after], after: [a], when: finished}]`))
	run := s.Command(1, "run", "flow/f")
	require.Len(t, run.Problems, 1)
	assert.Contains(t, run.Problems[0].Error, "plan/off could not start: plan/off is disabled")
	assert.Equal(t, []string{"after"}, s.Marks())
}

func TestWhatCouldNeverWorkIsRefusedByLine(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Script("a", ""), marktest.Script("b", `schedule: {after: [script/a]}`), marktest.Document("Flow", "f", `groups: [{name: g, run: [script/a]}]`),
		marktest.Document("Calendar", "plain", ""), marktest.Document("Limit", "l", "calls: 1, per: 1s"))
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
		marktest.Document("Script", "a", `sql: "select ${param:nope}"`):               `line 3: spec.sql: there is no Parameter named "nope"`,
		marktest.Document("Task", "t", `type: mark, args: ["${param:nope}"]`):         `line 3: spec.args: there is no Parameter named "nope"`,
		marktest.Document("Parameter", "p", "type: date, value: 31/12/2026"):          "line 3: spec.value: \"31/12/2026\" is not a date",
		marktest.Document("Calendar", "c", "days: [{date: 2026-10-10}]"):              "spec.days[0].isOffDay: it is required",
		flow("{name: h, run: [script/b], after: [g]}"):                                "line 6: spec.groups[1].after[0]: this makes a cycle, in which each waits for the next: h → g → h",
		flow("{name: i, run: [script/b]}"):                                            `line 5: spec.groups[0].after[0]: the flow has no group named "h"`,
		flow("{name: h, run: [flow/f]}"):                                              "line 6: spec.groups[1].run[0]: this makes a cycle",
		flow("{name: h, run: [script/b]}\n  schedule: {after: [script/b]}"):           "flow/f → script/a → script/b → flow/f",
	} {
		assert.Contains(t, s.Apply(1, document).Stderr, why)
	}
	assert.Contains(t, s.Run(1, "delete", "script/a").Stderr, "used by flow/f, script/b")
}

func TestRejectedRowsAHoldAndAMissedFiringAreTold(t *testing.T) {
	t.Parallel()
	const held = "held: audience/a waits for approval"
	const notify = `policy: {notify: [{channel: inbox}]}`
	s, dir := marktest.NewSite(t), filepath.Join(t.TempDir(), "data")
	repository, err := sample.Generate(sample.Shape{Seed: 1, First: time.Date(2020, 1, 1, 9, 0, 0, 0, time.UTC), Days: 1, Jobs: 20, BadEvery: 10})
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, repository.Write(dir))
	s.Apply(0, marktest.Inbox, marktest.Document("Plan", "p", `source: "`+dir+`", `+notify), marktest.Document("Dataset", "marks", "table: mark, key: id"),
		marktest.Document("Audience", "a", `dataset: marks, rule: {rules: [{field: what, operator: notNull}]}, `+notify),
		marktest.Script("s", `schedule: {cron: "@yearly", missed: skip}, `+notify))
	s.Run(3, "run", "plan/p")
	s.Run(3, "run", "audience/a")
	s.Run(0, "reject", s.Command(3, "run", "audience/a").ID)
	s.Run(3, "run", "audience/a")
	s.Exec(`update sluice.schedule set next_datetime = '2024-01-01 00:00+08'`)
	s.Start("up", "--listen", "127.0.0.1:0")
	s.Until(`select count(*) >= 4 from sluice.notice`)
	assert.Equal(t, []string{"rejected: plan/p rejected rows", held, held, "missed: script/s missed its schedule"}, s.Told())
	listed := testbed.JSON[[]struct{ Detail string }](t, s.Run(0, "inbox", "--unread", "--json"))
	assert.Contains(t, listed[0].Detail, "the firings from 2024-01-01T00:00:00+08:00 to ")
	assert.Contains(t, listed[1].Detail, "the dataset is empty")
	assert.Contains(t, listed[3].Detail, "rows were rejected")
}
