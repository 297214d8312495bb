package dataset_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/fault"
)

func TestApplyChecksADatasetAgainstItsTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, `create table leads (id int, seen date); create view tasks as select id from sluice.task`)
	const leads = "{table: leads, key: id, fields: "
	for spec, want := range map[string]string{
		"{key: id}":                               "table: it is required",
		"{table: leads}":                          "key: it is required",
		"{table: leads, key: ID}":                 "key: leads has no column ID: it has id, seen",
		"{table: sluice.task, key: id}":           "table: permission denied: sluice.task is one of Sluice's own tables",
		"{table: sluice.resource, key: id}":       "is one of Sluice's own tables",
		"{table: tasks, key: id}":                 "table: permission denied",
		"{table: leads, key: id, connection: no}": `there is no Connection named "no"`,

		leads + "[{type: string}]}":                                     "fields[0].name: it is required",
		leads + "[{name: id}]}":                                         "fields[0].type: it is required",
		leads + "[{name: id, type: int}]}":                              `"int" is not a type`,
		leads + "[{name: tags, type: list}]}":                           "fields[0].name: every dataset has the field tags",
		leads + "[{name: id, type: number}, {name: id, type: string}]}": "fields[1].name: there are two fields named id",
		leads + "[{name: id, type: number, values: {one: x}}]}":         `fields[0].values.one: "x" is not a number`,
		leads + "[{name: city, column: id.city, type: string}]}":        "fields[0].column: leads has no column id.city",
		leads + "[{name: seen, type: number}]}":                         "fields[0].type: the column seen holds a date",
	} {
		_, err := f.Apply("Dataset", "d", spec)
		require.ErrorContains(t, err, want, spec)
	}

	applied, err := f.Apply("Dataset", "d", "{table: job, key: id}")
	require.NoError(t, err)
	assert.Empty(t, applied[0].Warnings)
}

func TestAMissingTableIsAWarningUntilItIsRead(t *testing.T) {
	t.Parallel()
	onBoth(t, `create table leads (id int)`, func(t *testing.T, f *fixture) {
		applied, err := f.Apply("Dataset", "d", `{table: Leads, key: id, connection: "`+f.Connection+`"}`)
		require.NoError(t, err)
		require.Len(t, applied[0].Warnings, 1)
		assert.Contains(t, applied[0].Warnings[0], "there is no table or view Leads")

		_, err = f.TryOpen(f.Dataset("Leads", "id"), shanghai)
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
	})
}

func TestAColumnThatTheFieldTagsHidesIsAWarning(t *testing.T) {
	t.Parallel()
	f := newFixture(t, false, `create table leads (id int, tags text[])`)
	applied, err := f.Apply("Dataset", "d", "{table: leads, key: id}")
	require.NoError(t, err)
	require.Len(t, applied[0].Warnings, 1)
	assert.Contains(t, applied[0].Warnings[0], "not the column of that name")

	applied, err = f.Apply("Dataset", "d", "{table: leads, key: id, fields: [{name: labels, column: tags, type: list}]}")
	require.NoError(t, err)
	assert.Empty(t, applied[0].Warnings)
}
