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

// Relay stands between a client and one of the test's servers. It counts what the server sends, and can cut it short,
// hold it back, or lead to another server.
type Relay struct {
	// URL is the server's, with the relay's address in it.
	URL             string
	host            string
	server          atomic.Pointer[endpoint]
	sent, allowance atomic.Int64
	// thawed is nil unless the relay is frozen. Thaw closes it.
	thawed atomic.Pointer[chan struct{}]
}

type endpoint struct{ network, address string }

// NewRelay relays to the host and port of a URL, until the test ends.
func NewRelay(t testing.TB, address string) *Relay {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	r := newRelay(t, "tcp", parsed.Host)
	parsed.Host = r.host
	r.URL = parsed.String()
	return r
}

func newRelay(t testing.TB, network, address string) *Relay {
	t.Helper()
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &Relay{host: listener.Addr().String()}
	r.Redirect(network, address)
	r.Mend()
	// The relay outlasts the test's context, since clients that were opened after it still use it as they close.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { r.relay(ctx, client) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		relays.Wait()
	})
	return r
}

func (r *Relay) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	r.waitWhileFrozen(ctx)
	to := r.server.Load()
	server, err := (&net.Dialer{}).DialContext(ctx, to.network, to.address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _, _ = server.Close(), client.Close() })()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // either side may hang up
	}()
	for buffer := make([]byte, 4096); ; {
		n, err := server.Read(buffer)
		r.waitWhileFrozen(ctx)
		if err != nil || r.sent.Add(int64(n)) > r.allowance.Load() {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (r *Relay) waitWhileFrozen(ctx context.Context) {
	if thawed := r.thawed.Load(); thawed != nil {
		select {
		case <-*thawed:
		case <-ctx.Done():
		}
	}
}

// Redirect leads new connections to another server. Open ones stay where they are.
func (r *Relay) Redirect(network, address string) { r.server.Store(&endpoint{network, address}) }

// Freeze passes on nothing more from the server, not even the end of a connection.
func (r *Relay) Freeze() { r.thawed.CompareAndSwap(nil, new(make(chan struct{}))) }

// Thaw undoes Freeze.
func (r *Relay) Thaw() {
	if thawed := r.thawed.Swap(nil); thawed != nil {
		close(*thawed)
	}
}

// Sent is how many bytes the server has sent.
func (r *Relay) Sent() int64 { return r.sent.Load() }

// CutAfter ends every connection, new ones too, once the server has sent so many bytes more.
func (r *Relay) CutAfter(bytes int64) { r.allowance.Store(r.sent.Load() + bytes) }

// Mend undoes CutAfter.
func (r *Relay) Mend() { r.allowance.Store(math.MaxInt64) }
