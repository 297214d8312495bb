package testbed

import (
	"context"
	"io"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Relay stands between a client and one of the test's servers. It counts what the server sends, and can cut it short.
type Relay struct {
	// URL is the server's, with the relay's address in it.
	URL             string
	sent, allowance atomic.Int64
}

// NewRelay relays to the host and port of a URL, until the test ends.
func NewRelay(t testing.TB, address string) *Relay {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := parsed.Host
	parsed.Host = listener.Addr().String()
	r := &Relay{URL: parsed.String()}
	r.Mend()
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { r.relay(t.Context(), client, server) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return r
}

func (r *Relay) relay(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // either side may hang up
	}()
	for buffer := make([]byte, 4096); ; {
		n, err := server.Read(buffer)
		if err != nil || r.sent.Add(int64(n)) > r.allowance.Load() {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Sent is how many bytes the server has sent.
func (r *Relay) Sent() int64 { return r.sent.Load() }

// CutAfter ends every connection, new ones too, once the server has sent so many bytes more.
func (r *Relay) CutAfter(bytes int64) { r.allowance.Store(r.sent.Load() + bytes) }

// Mend undoes CutAfter.
func (r *Relay) Mend() { r.allowance.Store(math.MaxInt64) }
