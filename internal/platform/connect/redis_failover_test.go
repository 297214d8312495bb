package connect_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAWorkerLeavesARedisThatHasBecomeAReplica(t *testing.T) {
	t.Parallel()
	old, promoted := testbed.RedisServer(t), testbed.RedisServer(t)
	address := testbed.NewRelay(t, "redis://127.0.0.1:0")
	address.Redirect("unix", old.Socket())
	roundTrip := startWorker(t, address.URL)
	roundTrip()

	// Nothing can listen on port 0, so the replica never finds a primary. It keeps its connections.
	require.NoError(t, testbed.OpenRedis(t, old.URL()).Do(t.Context(), "replicaof", "127.0.0.1", 0).Err())
	address.Redirect("unix", promoted.Socket())
	roundTrip()
}
