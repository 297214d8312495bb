package sluice_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/extraction/extractiontest"
	"github.com/sluice/sluice/internal/testbed"
)

// The worker has one slot, and each kind of work is started while all those before it wait.
func TestWorkThatWaitsOnTheNetworkHoldsNoSlot(t *testing.T) {
	t.Parallel()
	site, client := shop(t)
	site = site.With("SLUICE_CONCURRENCY=1", extractiontest.Env)
	var calls atomic.Int64
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		calls.Add(1)
		<-t.Context().Done()
	}))
	t.Cleanup(silent.Close)
	otherURL := testbed.EmptyDatabaseURL(t)
	other := testbed.Open(t, otherURL)
	lock, err := other.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	testbed.Exec(t, lock, `set local idle_in_transaction_session_timeout = 0; select pg_advisory_xact_lock(1)`)
	site = site.With("SLUICE_SECRET_OTHER=" + otherURL)
	site.Apply(0, strings.ReplaceAll(`
{kind: Connection, name: other, spec: {driver: postgres, url: "${secret:OTHER}"}}
---
{kind: Script, name: locked, spec: {connection: other, sql: "select pg_advisory_xact_lock(1)"}}
---
{kind: Plan, name: remote, spec: {source: "$URL/alpha/data.git"}}
---
{kind: Extractor, name: postings, spec: {url: "$URL", secret: "${secret:EXTRACTOR}", entityCodes: [job], relationCodes: [posts]}}
---
{kind: Channel, name: ops, spec: {type: webhook, url: "$URL"}}`, "$URL", silent.URL))
	site.Start("up", "--listen", "127.0.0.1:0").Logged("worker started")
	testbed.UntilSQL(t, site.DB, `select exists (select from sluice.process where role = 'worker')`)

	site.Run(0, "run", "script/locked", "--detach")
	testbed.UntilSQL(t, other, `select exists (select from pg_stat_activity where datname = current_database() and wait_event = 'advisory')`)
	for i, command := range []string{"run plan/remote", "kg extract postings", "channel test ops"} {
		site.Start(strings.Fields(command + " --detach")...)
		testbed.Until(t, command+" has called", func() bool { return calls.Load() > int64(i) })
	}
	_, err = client.Enqueue(t.Context(), Ship.Request(Order{1}))
	require.NoError(t, err)
	testbed.UntilSQL(t, site.DB, `select exists (select from orders where shipped)`)
	assert.Equal(t, 4, testbed.Value[int](t, site.DB, `select count(*) from sluice.task where status = 'RUNNING' and attempts = 1 and run_id is not null`))
}
