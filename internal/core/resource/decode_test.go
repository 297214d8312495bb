package resource_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpecsAreDecoded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for spec, want := range map[string]string{
		`note: null, policy: {}`:                       `{}`,
		`quiet: yes, rate: 6_000, note: 007`:           `{"note":"007","rate":6000,"quiet":true}`,
		`quiet: "true", rate: "010"`:                   `{"rate":10,"quiet":true}`,
		`since: 2025-03-01`:                            `{"since":"2025-03-01"}`,
		`note: 'it''s ? \u0000 \'`:                     `{"note":"it's ? \\u0000 \\"}`,
		`valves: [&v {name: a}, *v, {<<: *v}]`:         `{"valves":[{"name":"a"},{"name":"a"},{"name":"a"}]}`,
		`<<: [{rate: 1, note: a}, {rate: 2}], note: b`: `{"note":"b","rate":1}`,
		`note: &k rate, *k : 4`:                        `{"note":"rate","rate":4}`,
		`extra: {null: 1, 2: b}`:                       `{"extra":{"2":"b","null":1}}`,
		`schedule: {cron: "@daily"}`:                   `{"schedule":{"cron":"@daily","timezone":"Europe/Berlin"}}`,
		`policy: {maxRejected: 0, timeout: 1d12h}`:     `{"policy":{"timeout":"1d12h","maxRejected":0}}`,

		`extra: [12345678901234567890.10, 007, 2025-03-01, "1", true, no, ~]`: `{"extra":[12345678901234567890.10,"007","2025-03-01","1",true,"no",null]}`,
	} {
		if _, err := f.Apply(t.Context(), admin, file(pumpWith("p", spec))); assert.NoError(t, err, spec) {
			assert.Equal(t, want, string(f.get(t, "pump/p").Spec))
		}
	}
}

func TestEachProblemIsReportedOnceWithItsLine(t *testing.T) {
	t.Parallel()
	const head = "kind: Pump\nname: p\nspec:\n"
	f := newFixture(t)
	for _, test := range [][2]string{
		{head + "  rate: 1\n  ratee: 2", "5: spec.ratee: unknown field: the fields here are tank, note, rate"},
		{head + "  valves:\n  - name: a\n  - title: b", "6: spec.valves[1].title: unknown field"},
		{head + "  valves:\n  - name: a\n  - {}", "6: spec.valves[1].name: it is required"},
		{tankNamed("t") + head + "  note: a\n  tank: u", `8: spec.tank: there is no Tank named "u"`},
		{"{\n\"kind\": \"Pump\", \"name\": \"p\", \"folder\": \"a\\nb\",\n\"spec\": {\"x\": 1}}", "3: spec.x: unknown field"},
		{pumpWith("p", "tank: t") + "kind: Tank\nname: t\nspek: {}", "7: spek: unknown field"},
		{tankNamed("t") + tankNamed("T"), "5: name: tank/t is also at line 2 of f.yaml"},
		{"kind: Tank\nname: t\nkind: Tank", "3: kind: it is given twice (is a --- missing"},
		{"name: p\nkind: Pipe", `2: kind: "Pipe" is not a kind: choose one of Pump, Tank`},
		{"\nkind: Pump", "2: name: a resource needs a name"},
		{tankNamed("a/b"), "2: name: a resource needs a name"},
		{tankNamed(strings.Repeat("a", 101)), "2: name: a resource needs a name"},
		{"just words", "1: expected fields (name: value), found a single value"},
		{head + "  - a", "3: spec: expected fields (name: value), found a list"},
		{pumpWith("p", "[a]: b"), "3: spec: expected a single value, found a list"},
		{pumpWith("p", "valves: a"), "3: spec.valves: expected a list"},
		{pumpWith("p", "rate: 1.5"), `3: spec.rate: "1.5" is not a whole number`},
		{pumpWith("p", "rate: 9999999999"), `3: spec.rate: "9999999999" is not a whole number`},
		{pumpWith("p", "quiet: maybe"), `3: spec.quiet: "maybe" is not true or false`},
		{pumpWith("p", `quiet: ""`), `3: spec.quiet: "" is not true or false`},
		{pumpWith("p", `note: "\0"`), "3: spec.note: text cannot hold a NUL"},
		{pumpWith("p", `extra: {"\0": 1}`), "3: spec.extra: text cannot hold a NUL"},
		{pumpWith("p", "since: 2025-02-30"), `3: spec.since: "2025-02-30" is not a date`},
		{pumpWith("p", "schedule: {}"), "3: spec.schedule: it would never fire"},
		{pumpWith("p", "schedule: {cron: daily}"), `3: spec.schedule.cron: "daily" is not a cron expression`},
		{pumpWith("p", `schedule: {cron: "@daily", timezone: Mars}`), `3: spec.schedule.timezone: "Mars" is not a time zone`},
		{pumpWith("p", "policy: {timeout: 30}"), `3: spec.policy.timeout: "30" is not a length of time`},
		{pumpWith("p", "policy: {timeout: -1s}"), `3: spec.policy.timeout: "-1s" is not a length of time`},
		{pumpWith("p", "policy: {timeout: 999999d}"), `3: spec.policy.timeout: "999999d" is not a length of time`},
		{pumpWith("p", "policy: {priority: 3}"), "3: spec.policy.priority: it must be from -2 to 2"},
		{pumpWith("p", "policy: {maxRejected: -1}"), "3: spec.policy.maxRejected: it cannot be negative"},
		{pumpWith("p", "policy: {retry: {max: -1}}"), "3: spec.policy.retry.max: it must be from 0"},
	} {
		t.Run(test[1], func(t *testing.T) {
			t.Parallel()
			problems := f.problems(t, test[0])
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].String(), "f.yaml: line "+test[1])
		})
	}
}

func TestManyProblemsAreCutShort(t *testing.T) {
	t.Parallel()
	lines := strings.Split(newFixture(t).problems(t, strings.Repeat("kind: Tank\n---\n", 25)).Error(), "\n  ")
	require.Len(t, lines, 22)
	assert.Contains(t, lines[20], "line 39: name")
	assert.Equal(t, "and 5 more", lines[21])
}

func TestASecretIsStoredOnlyAsAReference(t *testing.T) {
	t.Parallel()
	const head = "kind: Tank\nname: t\nspec:\n  token: "
	f := newFixture(t)
	message := f.problems(t, head+"made-up").Error()
	assert.Contains(t, message, "line 4: spec.token: secrets are never stored")
	assert.NotContains(t, message, "made-up")
	f.apply(t, head+"${secret:HUB}")
	assert.JSONEq(t, `{"token": "${secret:HUB}"}`, string(f.get(t, "tank/t").Spec))
}
