package pipeline_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/mysql"
	"github.com/sluice/sluice/internal/feature/pipelines/pipelinetest"
)

func TestTheConnectionsOfAMySQLSourceAreBounded(t *testing.T) {
	t.Parallel()
	source, err := mysql.Open(t.Context(), pipelinetest.New(t, connection.MySQL).URL, "")
	require.NoError(t, err)
	defer source.Close(t.Context())
	for range 4 { // each snapshot holds a connection
		snapshot, err := source.Snapshot(t.Context(), nil, false)
		require.NoError(t, err)
		t.Cleanup(func() { snapshot.Close(t.Context()) })
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = source.Snapshot(ctx, nil, false)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
