package connection_test

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// provider relays to a test's real server, and adds the rules that Supabase's pooler and Neon put in front of theirs.
type provider struct {
	// suffix must end each user's name. The rest must be a role that knows reports, if that is set.
	suffix           string
	knows            func(role string) bool
	refusesVerifiers bool
}

const refuseVerifier = `do $$ begin raise internal_error using
	message = 'Received HTTP code 400 from control plane: {"error":"Neon only supports being given plaintext passwords"}'; end $$`

// start returns the address at which it relays until the test ends.
func (p provider) start(t *testing.T, url string) string {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			relays.Go(func() { p.relay(client, config) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return listener.Addr().String()
}

// relay ends when either side hangs up, which that side's own errors report.
func (p provider) relay(client net.Conn, config *pgconn.Config) {
	defer client.Close()
	backend := pgproto3.NewBackend(client, client)
	message, _ := backend.ReceiveStartupMessage()
	startup, ok := message.(*pgproto3.StartupMessage)
	if !ok {
		return
	}
	role, suffixed := strings.CutSuffix(startup.Parameters["user"], p.suffix)
	if !suffixed || p.knows != nil && !p.knows(role) {
		backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: pgerrcode.InternalError, Message: "Tenant or user not found"})
		_ = backend.Flush()
		return
	}
	startup.Parameters["user"] = role
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	server, err := (&net.Dialer{}).DialContext(context.Background(), network, address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	frontend := pgproto3.NewFrontend(server, server)
	// A client's first two messages after the start-up are those of SCRAM.
	for step := 0; err == nil; step++ {
		if query, ok := message.(*pgproto3.Query); ok && p.refusesVerifiers && strings.Contains(query.String, "SCRAM-SHA-256$") {
			query.String = refuseVerifier
		}
		frontend.Send(message)
		if frontend.Flush() != nil {
			return
		}
		_ = backend.SetAuthType([]uint32{pgproto3.AuthTypeSASL, pgproto3.AuthTypeSASLContinue}[min(step, 1)])
		message, err = backend.Receive()
	}
}
