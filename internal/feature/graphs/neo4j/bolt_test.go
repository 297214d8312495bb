package neo4j

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
)

var messageNames = map[byte]string{0x01: "HELLO", 0x0f: "RESET", 0x10: "RUN", 0x11: "BEGIN", 0x12: "COMMIT", 0x13: "ROLLBACK", 0x3f: "PULL"}

type message struct{ name, body string }

// serveBolt speaks just enough Bolt 5.0 for one connection. Every statement counts 1, but those with zeroFor in them 0.
// It returns its address, and what it has heard by the time that the connection is closed.
func serveBolt(t *testing.T, zeroFor string) (address string, heard func() []message) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var (
		serving  sync.WaitGroup
		messages []message
	)
	serving.Go(func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		reply := func(body string) { _, _ = conn.Write([]byte(string([]byte{0, byte(len(body))}) + body + "\x00\x00")) }
		_, _ = io.CopyN(io.Discard, conn, 20)
		_, _ = conn.Write([]byte{0, 0, 0, 5})
		count := "\x01"
		for {
			body := readMessage(conn)
			if len(body) < 2 || messageNames[body[1]] == "" {
				return
			}
			m := message{messageNames[body[1]], string(body)}
			messages = append(messages, m)
			switch m.name {
			case "RUN":
				if count = "\x01"; strings.Contains(m.body, zeroFor) {
					count = "\x00"
				}
				reply("\xb1\x70\xa1\x86fields\x91\x81n") // SUCCESS {fields: [n]}
			case "PULL":
				reply("\xb1\x71\x91" + count) // RECORD [count]
				fallthrough
			default:
				reply("\xb1\x70\xa0") // SUCCESS {}
			}
		}
	})
	return listener.Addr().String(), func() []message {
		serving.Wait()
		return messages
	}
}

func readMessage(conn io.Reader) []byte {
	var body bytes.Buffer
	for size := uint16(0); binary.Read(conn, binary.BigEndian, &size) == nil && size > 0; {
		_, _ = io.CopyN(&body, conn, int64(size))
	}
	return body.Bytes()
}

func TestThroughTheDriver(t *testing.T) {
	address, heard := serveBolt(t, "`loose`")
	opened, err := Open(t.Context(), "bolt://ada:p%40ss@"+address+"/jobs")
	require.NoError(t, err)
	nodes := []graph.Node{{UID: "a", Code: "job", Name: "O'`Neil", Properties: []byte(`{"a": [1, 2.5], "b": {}, "c": [], "d": true}`)}}

	require.NoError(t, opened.Write(t.Context(), graph.Batch{Graph: north, Nodes: nodes}))
	err = opened.Write(t.Context(), graph.Batch{Graph: north, Nodes: nodes, Edges: []graph.Edge{{Code: "loose", Properties: none}}})
	require.ErrorIs(t, err, graph.ErrMissingEnd)
	require.NoError(t, opened.Close(t.Context()))

	var names []string
	for _, m := range heard() {
		switch m.name {
		case "HELLO":
			assert.Contains(t, m.body, "p@ss")
		case "BEGIN":
			assert.Contains(t, m.body, "jobs")
			assert.Contains(t, m.body, "tx_timeout")
		}
		if m.name != "PULL" {
			names = append(names, m.name)
		}
	}
	// A RESET rolls back.
	assert.Equal(t, "HELLO BEGIN ROLLBACK BEGIN RUN COMMIT BEGIN RUN COMMIT BEGIN RUN RUN RUN COMMIT BEGIN RUN RUN RUN RUN RESET", strings.Join(names, " "))
}
