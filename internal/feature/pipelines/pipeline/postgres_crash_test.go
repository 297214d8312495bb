package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/feature/pipelines/postgres"
)

func TestASnapshotsPositionOutlastsACrashOfTheSource(t *testing.T) {
	t.Parallel()
	server := pipelinetest.New(t, connection.Postgres)
	server.Exec(leads + `create table other (id int)`)
	source, err := postgres.Open(t.Context(), server.URL, "sluice_flushed")
	require.NoError(t, err)
	defer source.Close(t.Context())
	shape, err := source.Describe(t.Context(), "leads")
	require.NoError(t, err)
	// An open transaction leaves the end of the log in memory.
	open, err := server.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = open.ExecContext(t.Context(), `insert into other values (1)`)
	require.NoError(t, err)

	snapshot, err := source.Snapshot(t.Context(), []*pipeline.Shape{shape}, true)
	require.NoError(t, err)
	defer snapshot.Close(t.Context())
	var flushed uint64
	require.NoError(t, open.QueryRowContext(t.Context(), `select pg_current_wal_flush_lsn() - '0/0'`).Scan(&flushed))
	assert.GreaterOrEqual(t, flushed, uint64(snapshot.Mark().Before))
	require.NoError(t, open.Rollback())
}
