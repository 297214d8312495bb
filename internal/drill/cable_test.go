package drill

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// cable carries the connections to a server. It can drop them all at once, with whatever is in flight, and can lead new
// ones to another server.
type cable struct {
	server, socket string

	mu     sync.Mutex
	target string
	intact context.Context //nolint:containedctx // the life of the present connections
	sever  context.CancelFunc
}

func newCable(t *testing.T, server, target string) *cable {
	c := &cable{server: server, socket: filepath.Join(testbed.Dir(t), filepath.Base(target)), target: target, sever: func() {}}
	c.cut()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", c.socket)
	require.NoError(t, err)
	var carrying sync.WaitGroup
	carrying.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			carrying.Go(func() { c.carry(near) })
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		c.cut()
		carrying.Wait()
	})
	return c
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sever()
	c.intact, c.sever = context.WithCancel(context.Background())
}

func (c *cable) lead(target string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.target = target
}

func (c *cable) carry(near net.Conn) {
	defer near.Close()
	c.mu.Lock()
	ctx, hangUp := context.WithCancel(c.intact)
	target := c.target
	c.mu.Unlock()
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "unix", target)
	if err != nil {
		return
	}
	defer far.Close()
	for to, from := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			_, _ = io.Copy(to, from) // it ends with either side
			hangUp()
		}()
	}
	<-ctx.Done()
}
