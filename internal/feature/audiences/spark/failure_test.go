package spark_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/feature/audiences/spark"
	"github.com/sluice/sluice/internal/testbed"
)

// endless has one task, which gives no row for an hour.
const endless = `create view leads as select id, java_method('java.lang.Thread', 'sleep', 1000L) = '' as hot from range(0, 3600, 1, 1)`

func untilBusy(t *testing.T) {
	t.Helper()
	testbed.Until(t, "Spark runs a task", func() bool { return testbed.SparkTasks(t) > 0 })
}

func untilIdle(t *testing.T) {
	t.Helper()
	testbed.Until(t, "Spark runs no task", func() bool { return testbed.SparkTasks(t) == 0 })
}

// It is not parallel, since it counts the tasks of the whole server.
func TestCancellingTheRunStopsTheJob(t *testing.T) {
	s := newSite(t, `select n as id, true as hot from upto(5)`)
	s.run(0, "there")
	members := s.members("there")
	s.sql(`drop table leads`, endless)
	untilIdle(t)

	running := s.Start("run", "audience/there")
	untilBusy(t)
	s.Run(0, "runs", "cancel", testbed.Value[string](t, s.DB, `select id from sluice.run where end_datetime is null`))
	assert.Equal(t, 1, running.Wait().Status)
	untilIdle(t)
	assert.Equal(t, members, s.members("there"))
}

// Nor is this one.
func TestASessionThatEndsUnderAScanIsAnError(t *testing.T) {
	l := newLake(t, endless)
	reader, err := spark.Open(t.Context(), l.url, dataset.Dataset{Spec: dataset.Spec{Table: l.name + ".leads", Key: "hot"}}, time.UTC)
	require.NoError(t, err)
	defer reader.Close(t.Context())
	scan := func() error { return reader.Scan(t.Context(), dataset.Query{}, func(dataset.Row) error { return nil }) }
	untilIdle(t)
	ended := make(chan error, 1)
	go func() { ended <- scan() }()
	untilBusy(t)
	require.NoError(t, spark.Release(t.Context(), reader))
	require.Error(t, testbed.Receive(t, ended))
	require.ErrorContains(t, scan(), "SESSION_", "a new session would lack the settings and the members")
}

func TestAFailedReadChangesNoMember(t *testing.T) {
	t.Parallel()
	s := newSite(t, `select n as id, true as hot from upto(5)`)
	s.run(0, "there")
	members := s.members("there")
	fails := func(cause string) {
		t.Helper()
		r := s.run(1, "there")
		require.NotEmpty(t, r.Problems)
		assert.Contains(t, r.Problems[0].Error, cause)
		assert.NotContains(t, r.Problems[0].Error, testbed.SparkToken)
		assert.Equal(t, members, s.members("there"))
	}

	s.sql(`drop table leads`)
	fails("there is no table or view " + s.name + ".leads")

	s.sql(`create view leads as select id, if(id < 900, true, raise_error('the disk is on fire')) as hot from range(10, 1000, 1, 2)`)
	fails("the disk is on fire")

	dir := t.TempDir()
	s.sql(`drop view leads`, `create table leads using parquet location '`+dir+`' as select id, true as hot from range(3, 50003)`)
	torn := filepath.Join(dir, "torn.parquet")
	require.NoError(t, os.WriteFile(torn, []byte(strings.Repeat("PAR", 100)), 0o600))
	fails("torn.parquet")
	require.NoError(t, os.Remove(torn))

	s.relay.CutAfter(300_000) // among the changes
	fails("no answer from Spark")
	s.relay.Mend()
	assert.Equal(t, movement{50_000, 49_997, 2}, s.run(0, "there").movement)
}

func TestATableThatChangesBeforeItsRecordsAreReadChangesNoMember(t *testing.T) {
	t.Parallel()
	s := newSite(t, `select n as id, true as hot from upto(5)`, hooks(t)...)
	s.run(0, "there")
	members := s.members("there")
	// Each query sees another key.
	s.sql(`drop table leads`, `create view leads as select unix_micros(current_timestamp()) as id, true as hot`)
	assert.Contains(t, s.run(1, "there").Problems[0].Error, "changed while it was read")
	assert.Equal(t, members, s.members("there"))
}
