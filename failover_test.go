package sluice_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
)

// resumeWithin is how long after a promotion work and schedules must go on.
const resumeWithin = 10 * time.Second

// failingOver is a running Sluice, with a Go client and a schedule that writes as the users' role.
type failingOver struct {
	*testbed.Site
	t       *testing.T
	servers *testbed.Replicated
	client  *sluice.Client
	address string
	orders  int
}

func newFailingOver(t *testing.T, servers *testbed.Replicated, url string) *failingOver {
	port, err := testbed.FreePort()
	require.NoError(t, err)
	redis := testbed.RedisServer(t).URL()
	f := &failingOver{t: t, servers: servers, address: "127.0.0.1:" + port}
	f.Site = testbed.BareSite(t).With("SLUICE_DATABASE_URL="+url, "SLUICE_REDIS_URL="+redis)
	f.DB = testbed.Open(t, servers.Primary().URL())
	testbed.Exec(t, f.DB, `create table orders as select generate_series(1, 100) id, false shipped; create table beats (at timestamptz)`)
	f.Apply(0, `{kind: Script, name: beat, spec: {sql: "insert into beats values (now())", schedule: {every: 1s}}}`)
	f.client, err = sluice.NewClient(t.Context(), sluice.ClientOptions{DatabaseURL: url, RedisURL: redis})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.client.Close()) })
	up := f.Start("up", "--listen", f.address)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(up.Wait().Stderr)
		}
	})
	f.awaitWork(testbed.Patience)
	return f
}

// awaitWork waits until the client's new task has been done, a new firing has run, and the process says that it is ready.
func (f *failingOver) awaitWork(patience time.Duration) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	f.DB = testbed.Open(f.t, f.servers.Primary().URL())
	since := testbed.Value[time.Time](f.t, f.DB, `select now()`)
	until := func(what string, condition func() bool) {
		testbed.Until(f.t, what, func() bool {
			require.NoError(f.t, ctx.Err(), "waiting until "+what)
			return condition()
		})
	}
	f.orders++
	until("the client has enqueued", func() bool {
		_, err := f.client.Enqueue(ctx, Ship.Request(Order{f.orders}))
		return err == nil
	})
	until("the task is done", func() bool {
		return testbed.Value[bool](f.t, f.DB, `select shipped from orders where id = ?`, f.orders)
	})
	until("a new firing has run", func() bool {
		return testbed.Value[bool](f.t, f.DB, `select exists (select from sluice.run where resource = 'script/beat' and tasks_ok > 0 and create_datetime > ?)`, since)
	})
	until("it is ready", func() bool { return f.readiness() == "ok\n" })
}

func (f *failingOver) readiness() string {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, "http://"+f.address+"/readyz", http.NoBody)
	require.NoError(f.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	assert.Equal(f.t, string(body) == "ok\n", response.StatusCode == http.StatusOK)
	return string(body)
}

func (f *failingOver) failOver(fate testbed.Fate) {
	f.t.Helper()
	f.servers.Demote(fate)
	if fate == testbed.TurnsReadOnly {
		testbed.Until(f.t, "it says why it is not ready", func() bool { return f.readiness() == "PostgreSQL is read-only\n" })
		assert.Contains(f.t, f.Run(1, "doctor").Stdout, "PostgreSQL is read-only")
	} else {
		assert.NotEqual(f.t, "ok\n", f.readiness())
	}
	f.servers.Promote()
	promoted := time.Now()
	f.awaitWork(resumeWithin)
	f.t.Logf("the old primary %s: work resumed after %s", fate, time.Since(promoted))
}

func TestSlowWorkResumesAfterAFailover(t *testing.T) {
	t.Parallel()
	t.Run("behind an address that moves", func(t *testing.T) {
		t.Parallel()
		servers := testbed.NewReplicated(t)
		f := newFailingOver(t, servers, servers.URL())
		for _, fate := range []testbed.Fate{testbed.TurnsReadOnly, testbed.Hangs, testbed.Dies} {
			f.failOver(fate)
		}
	})
	for _, fate := range []testbed.Fate{testbed.TurnsReadOnly, testbed.Hangs} {
		t.Run("of two hosts, the first "+string(fate), func(t *testing.T) {
			t.Parallel()
			servers := testbed.NewReplicated(t)
			newFailingOver(t, servers, servers.BothHostsURL("postgres")).failOver(fate)
		})
	}
}

func TestSlowWorkResumesAfterAFailoverThatLosesCommits(t *testing.T) {
	t.Parallel()
	servers := testbed.NewReplicated(t)
	f := newFailingOver(t, servers, servers.URL())
	// These two wait in Redis. The new primary has the first, and has never heard of the second.
	f.Run(0, "queue", "pause", "ship")
	_, err := f.client.Enqueue(t.Context(), Ship.Request(Order{99}))
	require.NoError(t, err)
	servers.DetachStandby()
	_, err = f.client.Enqueue(t.Context(), Ship.Request(Order{100}))
	require.NoError(t, err)

	servers.Failover(testbed.Dies)
	f.Run(0, "queue", "resume", "ship")
	f.awaitWork(testbed.Patience)
	testbed.UntilSQL(t, f.DB, `select array_agg(id) = '{99}' from orders where shipped and id >= 99`)
}
