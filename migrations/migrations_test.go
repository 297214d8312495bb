package migrations_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/migrations"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	var starts errgroup.Group
	for range 6 {
		starts.Go(func() error { return migrations.Apply(t.Context(), db) })
	}
	require.NoError(t, starts.Wait())
	assert.Equal(t, migrations.Latest(), testbed.Value[int](t, db, `select count(*) from sluice.schema_migration`))
	assert.Zero(t, testbed.Value[int](t, db, `select count(*) from pg_class where relpersistence = 'u'`), "unlogged tables")
}

func TestAFailedMigrationLeavesNoTrace(t *testing.T) {
	db := testbed.Open(t, testbed.EmptyDatabaseURL(t))
	err := migrations.ApplyFrom(t.Context(), db, testbed.Logger(t), fstest.MapFS{
		"001_good.sql": {Data: []byte(`create table good (n int)`)},
		"002_bad.sql":  {Data: []byte(`create table half (n int); select 1 / 0`)},
	})
	require.ErrorContains(t, err, "002_bad.sql")

	version, err := migrations.Version(t.Context(), db)
	require.NoError(t, err)
	assert.Zero(t, version)
	assert.True(t, testbed.Value[bool](t, db, `select not exists (select from pg_tables where tablename in ('half', 'good'))`))
}

func TestANewerSchemaIsRefused(t *testing.T) {
	db := testbed.DB(t)
	testbed.Exec(t, db, `insert into sluice.schema_migration values (?)`, migrations.Latest()+1)
	require.ErrorContains(t, migrations.Apply(t.Context(), db), "upgrade Sluice")
}
