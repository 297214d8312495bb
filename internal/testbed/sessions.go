package testbed

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

const (
	socketName = ".s.PGSQL.5432"
	// resetSession is DISCARD ALL, except that it keeps the prepared statements and lists them.
	resetSession = `close all; set session authorization default; reset all; unlisten *; discard temp; discard sequences;
		do 'begin perform pg_advisory_unlock_all(); end'; select name from pg_prepared_statements`
)

// sessionPool stands between a site's commands and PostgreSQL, and gives the sessions that one command has closed to the next.
// A new session has to load the catalogue and plan every statement, which is about half of what a short command costs.
// A session is reused only if its client closed it properly while it was idle. Every other end reaches the server as it happened.
type sessionPool struct {
	socket string
	mu     sync.Mutex
	idle   map[string][]*session // by the user, the database and the settings
}

// session is one connection to the server.
type session struct {
	net.Conn
	reader *bufio.Reader
	// greeting is the server's answer to the startup message.
	greeting []byte
	// prepared holds the statements that earlier clients have prepared. pgx names a statement by a hash of its text.
	prepared map[string]bool
}

// newSessionPool returns a URL that leads through a pool to a database on a server without passwords, until the test ends.
func newSessionPool(t testing.TB, databaseURL string) string {
	t.Helper()
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	dir, query := Dir(t), address.Query()
	pool := &sessionPool{socket: filepath.Join(query.Get("host"), socketName), idle: map[string][]*session{}}
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "unix", filepath.Join(dir, socketName))
	require.NoError(t, err)
	ctx, hangUp := context.WithCancel(context.WithoutCancel(t.Context())) // commands still use the pool as they stop
	var clients sync.WaitGroup
	clients.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			clients.Go(func() {
				defer context.AfterFunc(ctx, func() { _ = client.Close() })()
				pool.serve(client)
			})
		}
	})
	t.Cleanup(func() {
		hangUp()
		_ = listener.Close()
		clients.Wait()
		for _, sessions := range pool.idle {
			for _, s := range sessions {
				_ = s.Close()
			}
		}
	})
	query.Set("host", dir)
	address.RawQuery = query.Encode()
	return address.String()
}

func (p *sessionPool) serve(client net.Conn) {
	defer client.Close()
	requests := bufio.NewReader(client)
	startup, err := readMessage(requests, 0)
	if err != nil {
		return
	}
	var login pgproto3.StartupMessage
	_ = login.Decode(startup[4:]) // a request to cancel has no parameters, and so matches no session
	key := fmt.Sprint(login.Parameters)
	s := p.take(key)
	if s == nil {
		conn, err := net.Dial("unix", p.socket) //nolint:noctx // a socket on this machine answers at once
		if err != nil {
			return
		}
		s = &session{Conn: conn, reader: bufio.NewReader(conn)}
		// The server hangs up instead if it refuses the login, or if the message is a request to cancel a statement.
		s.greeting, err = s.ask(startup)
		if err != nil {
			_, _ = client.Write(s.greeting)
			_ = s.Close()
			return
		}
	}
	_, _ = client.Write(s.greeting) // relay notices a client that has gone
	if !s.relay(client, requests) {
		_ = s.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[key] = append(p.idle[key], s)
}

// take returns the idle session that was used last, or nil. It checks that the session is alive, since a test may have ended it.
func (p *sessionPool) take(key string) *session {
	p.mu.Lock()
	sessions := p.idle[key]
	if len(sessions) == 0 {
		p.mu.Unlock()
		return nil
	}
	s := sessions[len(sessions)-1]
	p.idle[key] = sessions[:len(sessions)-1]
	p.mu.Unlock()
	if _, err := s.ask(encode(&pgproto3.Sync{})); err != nil {
		_ = s.Close()
		return nil
	}
	return s
}

// relay passes messages both ways until either side ends, and reports whether the session is ready for another client.
func (s *session) relay(client net.Conn, requests *bufio.Reader) bool {
	// unanswered counts the requests that still lack their ReadyForQuery.
	var unanswered atomic.Int64
	var inTransaction, closed atomic.Bool
	var forwarding sync.WaitGroup
	defer forwarding.Wait()
	defer client.Close()
	forwarding.Go(func() {
		toServer := bufio.NewWriter(s)
		for {
			message, err := readMessage(requests, 1)
			switch {
			case err == nil && message[0] == 'X' && unanswered.Load() == 0 && !inTransaction.Load():
				closed.Store(true)
				_, _ = s.Write(encode(&pgproto3.Query{String: resetSession}))
				return
			case err != nil || message[0] == 'X':
				_, _ = toServer.Flush(), s.Close()
				return
			case message[0] == 'Q' || message[0] == 'S':
				unanswered.Add(1)
			case message[0] == 'P':
				if name, _, _ := bytes.Cut(message[5:], []byte{0}); s.prepared[string(name)] {
					delete(s.prepared, string(name))
					message = encode(&pgproto3.Parse{}) // which has the same answer, and leaves the statement as it is
				}
			}
			if _, _ = toServer.Write(message); requests.Buffered() == 0 {
				_ = toServer.Flush() // the other direction notices a server that has gone
			}
		}
	})
	toClient, prepared, failed := bufio.NewWriter(client), map[string]bool{}, false
	for {
		message, err := readMessage(s.reader, 1)
		switch {
		case err != nil:
			_ = toClient.Flush()
			return false
		case !closed.Load():
			if message[0] == 'Z' {
				inTransaction.Store(message[5] != 'I')
				unanswered.Add(-1)
			}
			if _, _ = toClient.Write(message); s.reader.Buffered() == 0 {
				_ = toClient.Flush() // the other direction notices a client that has gone
			}
		case message[0] == 'D':
			prepared[string(message[11:])] = true // after the header, the number of columns and the length of the one value
		case message[0] == 'E':
			failed = true
		case message[0] == 'Z':
			s.prepared = prepared
			return !failed
		}
	}
}

// ask sends a request, and returns the server's messages up to its ReadyForQuery.
func (s *session) ask(request []byte) (answer []byte, err error) {
	if _, err := s.Write(request); err != nil {
		return nil, err
	}
	for {
		message, err := readMessage(s.reader, 1)
		if answer = append(answer, message...); err != nil || message[0] == 'Z' {
			return answer, err
		}
	}
}

// readMessage reads one whole message, whose length follows so many bytes. The startup message has no type before its length.
func readMessage(reader *bufio.Reader, typeBytes int) ([]byte, error) {
	header, err := reader.Peek(typeBytes + 4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, typeBytes+int(binary.BigEndian.Uint32(header[typeBytes:])))
	_, err = io.ReadFull(reader, message)
	return message, err
}

func encode(message pgproto3.FrontendMessage) []byte {
	encoded, _ := message.Encode(nil) // only a huge message fails
	return encoded
}
