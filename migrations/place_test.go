package migrations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

func TestAGroupWaitsUntilItsNamesAreFree(t *testing.T) {
	t.Parallel()
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	testbed.Exec(t, db, `create table job (id int primary key); create type graph_edge as enum ()`)
	locks, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, locks, `lock table job`)
	require.NoError(t, migrations.Apply(t.Context(), db))
	require.ErrorContains(t, migrations.JobTables.Require(t.Context(), db), "the name job is taken by the table public.job")
	require.ErrorContains(t, migrations.GraphTables.Require(t.Context(), db), "the name graph_edge is taken by the type public.graph_edge")
	require.NoError(t, migrations.MemberTagTable.Require(t.Context(), db))
	require.NoError(t, locks.Rollback())

	testbed.Exec(t, db, `alter table job rename to chore`) // which leaves it the index job_pkey
	require.NoError(t, migrations.JobTables.Require(t.Context(), db))
	assert.Equal(t, "public", schemaOf(t, db, "job_source"))

	testbed.Exec(t, db, `alter table tag rename to old_tag; create table tag ()`)
	require.ErrorIs(t, migrations.JobTables.Require(t.Context(), db), migrations.ErrNotPlaced)
}

func TestOnlyASchemaOfTheirOwnLetsRecordTablesHideAnother(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	application, own := testbed.Open(t, url+"&search_path=app,public"), testbed.Open(t, url+"&search_path=records,app,public")
	testbed.Exec(t, application, `create table job (); create schema app; create table app.orders (); create schema records`)
	require.NoError(t, migrations.Apply(t.Context(), application))
	assert.Equal(t, "public", schemaOf(t, application, "job"))

	require.NoError(t, migrations.Apply(t.Context(), own))
	assert.Equal(t, "records", schemaOf(t, own, "job"))
	require.NoError(t, migrations.JobTables.Require(t.Context(), own))
	require.ErrorIs(t, migrations.JobTables.Require(t.Context(), application), migrations.ErrNotPlaced)
}
