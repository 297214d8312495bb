package spark

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/fault"
)

// serverOf stands in for a version of Spark that the tests do not install. It only says which it is.
func serverOf(t *testing.T, version string) (url string) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		_, answer, err := messages("AnalyzePlan", request{})
		if err != nil {
			return err
		}
		return errors.Join(protojson.Unmarshal([]byte(`{"sparkVersion": {"version": "`+version+`"}}`), answer), stream.SendMsg(answer))
	}))
	go func() { _ = server.Serve(listener) }() // until it is stopped
	t.Cleanup(server.Stop)
	return "sc://" + listener.Addr().String()
}

func TestSpark3IsRefusedByItsVersion(t *testing.T) {
	t.Parallel()
	old := serverOf(t, "3.5.6")
	_, greeted := Greet(t.Context(), old)
	_, opened := Open(t.Context(), old, dataset.Dataset{}, time.UTC)
	for _, err := range []error{greeted, opened} {
		require.ErrorContains(t, err, "runs Spark 3.5.6, and Sluice needs 4.0 or later")
		assert.False(t, fault.Transient(err))
	}
	greeting, err := Greet(t.Context(), serverOf(t, "4.0.0"))
	require.NoError(t, err)
	assert.Equal(t, "Spark 4.0.0", greeting)
}
