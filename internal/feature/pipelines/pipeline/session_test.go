package pipeline_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
	"github.com/sluice/sluice/internal/testbed"
)

func TestAnOldPostgreSQLIsRefusedByItsVersion(t *testing.T) {
	t.Parallel()
	require.EqualError(t, pipeline.CheckVersion("13.20 (Debian 13.20-1)"), "it is PostgreSQL 13, and a pipeline needs 14 or later")
	require.Error(t, pipeline.CheckVersion("9.6.24"))
	require.NoError(t, pipeline.CheckVersion("14.0"))
	require.NoError(t, pipeline.CheckVersion("19beta1"))
}

func TestASessionHasNoneOfTheServersTimeouts(t *testing.T) {
	t.Parallel()
	url := testbed.EmptyDatabaseURL(t)
	const timeouts = `from pg_settings where name in ('statement_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout', 'transaction_timeout')`
	pipelinetest.At(t, connection.Postgres, url).Exec(`do $$ begin
		execute (select string_agg(format('alter database %I set %s = 60000', current_database(), name), ';') ` + timeouts + `); end $$`)
	config, err := pipeline.PostgresConfig(url)
	require.NoError(t, err)
	conn, err := pgx.ConnectConfig(t.Context(), config.ConnConfig)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var longest string
	require.NoError(t, conn.QueryRow(t.Context(), `select max(setting) `+timeouts).Scan(&longest))
	assert.Equal(t, "0", longest)
}
