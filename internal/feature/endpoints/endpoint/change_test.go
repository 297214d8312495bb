package endpoint_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// keepBusy calls a route until the test ends, so that the server's catalogue has always just been read.
func (s *site) keepBusy(route string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for s.t.Context().Err() == nil {
			s.call(route)
		}
	}()
	s.t.Cleanup(func() { <-done })
}

func TestAChangeHoldsOnEveryServerOnceItHasReturned(t *testing.T) {
	s := newSite(t)
	s.Apply(0, one("e", ""), partner(`{endpoint: e}`))
	servers := []*site{s.serve("server"), s.serve("server")}
	servers[0].keepBusy("GET /none")
	answer := func(status int, after string) {
		for _, server := range servers {
			assert.Equal(t, status, server.call("GET /e").status, after)
		}
	}
	answer(http.StatusOK, "the start")
	s.Apply(0, one("e", ", online: false"))
	answer(http.StatusNotFound, "it was taken offline")
	s.Apply(0, one("e", ""))
	answer(http.StatusOK, "it was put online")
	s.Apply(0, partner(""))
	answer(http.StatusForbidden, "the grant was revoked")
	s.Run(0, "delete", "app/partner")
	answer(http.StatusUnauthorized, "the app was deleted")
	s.Run(0, "delete", "endpoint/e")
	answer(http.StatusNotFound, "the endpoint was deleted")

	token := strings.TrimSpace(s.Run(0, "token", "create", "--role", "viewer").Stdout)
	require.Equal(t, http.StatusOK, servers[0].send("Bearer "+token, "GET /openapi.json", "").status)
	s.Run(0, "token", "revoke", token)
	assert.Equal(t, http.StatusUnauthorized, servers[0].send("Bearer "+token, "GET /openapi.json", "").status)
}

func TestARequestWhoseBodyComesAfterARevocationIsRefused(t *testing.T) {
	s := newSite(t)
	s.Apply(0, one("e", ", method: POST"), partner(`{endpoint: e}`))
	s = s.serve("server")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	send := func(text string) int {
		_, err := fmt.Fprint(conn, text)
		require.NoError(t, err)
		response, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	require.Equal(t, http.StatusContinue,
		send("POST /data/e HTTP/1.1\r\nHost: localhost\r\nAuthorization: AppCode "+code+"\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"))
	s.Apply(0, partner(""))
	assert.Equal(t, http.StatusForbidden, send("{}"))
}

func TestNoRowOfSluicesOwnTablesLeavesThroughAReplacedView(t *testing.T) {
	s := newSite(t)
	const harmless, exposing = `create or replace view base as select 'open'::text as x`, `create or replace view base as select key::text collate "default" as x from sluice.resource`
	testbed.Exec(t, s.DB, harmless+`; create view shown as table base`)
	s.publish(map[string]string{"next": `sql: table shown`, "waiting": `timeout: 1m, sql: table shown`})
	s = s.serve("server")
	s.gives(`{"items":[{"x":"open"}]}`, "GET /next")
	testbed.Exec(t, s.DB, `create or replace view base as select 'other'::text as x`)
	s.gives(`{"items":[{"x":"other"}]}`, "GET /next")
	s.gives(`{"items":[{"x":"other"}]}`, "GET /waiting")

	// One request arrives while the view is being replaced, and another right after.
	tx, err := s.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, tx, exposing)
	waiting := make(chan answer, 1)
	go func() { waiting <- s.call("GET /waiting") }()
	testbed.UntilSQL(t, s.DB, `select exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')`)
	require.NoError(t, tx.Commit())
	s.refuses(http.StatusInternalServerError, "the endpoint has failed", "GET /next")
	got := testbed.Receive(t, waiting)
	assert.Equal(t, http.StatusInternalServerError, got.status, got.body)

	testbed.Exec(t, s.DB, harmless)
	testbed.Until(t, "the view is served again", func() bool { return s.call("GET /next").status == http.StatusOK })
}

func TestNoRowLeavesThroughAGrantOnSluicesOwnTables(t *testing.T) {
	s := newSite(t)
	s.publish(map[string]string{"own": `sql: select key from sluice.resource`})
	s = s.serve("server")
	s.refuses(http.StatusInternalServerError, "the endpoint has failed", "GET /own")
	testbed.Exec(t, s.DB, `grant select on sluice.resource to public`)
	s.refuses(http.StatusInternalServerError, "the endpoint has failed", "GET /own")
}
