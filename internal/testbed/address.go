package testbed

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// ClosedAddress returns a local address on which nothing listens.
func ClosedAddress(t testing.TB) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}
