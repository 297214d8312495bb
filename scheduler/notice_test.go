package scheduler_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/marktest"
)

type notice struct{ Occasion, Resource, Title, Detail, Link string }

// webhook is a channel whose receiver hands each notice to fn.
func webhook(t *testing.T, fn func(http.ResponseWriter, *http.Request, notice)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Data notice }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		fn(w, r, body.Data)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return marktest.Document("Channel", "ops", `type: webhook, url: "`+server.URL+`"`)
}

func TestTenFailuresAndARecoveryAreTwoNotices(t *testing.T) {
	t.Parallel()
	s, got := marktest.NewSite(t), make(chan notice, 100)
	s.Env = append(s.Env, "SLUICE_PUBLIC_URL=https://sluice.example.com/")
	s.Apply(0, marktest.Inbox, webhook(t, func(_ http.ResponseWriter, _ *http.Request, n notice) { got <- n }),
		marker("s", `policy: {notify: [{channel: ops, on: [failure, recovery]}, {channel: Inbox, on: [recovery]}]}`))
	s.Run(0, "run", "marker/s")
	s.Exec(`insert into broken values ('s')`)
	first := s.Command(1, "run", "marker/s")
	for range 9 {
		s.Run(1, "run", "marker/s")
	}
	s.Exec(`delete from broken`)
	s.Run(0, "run", "marker/s", "--dry-run")
	require.Len(t, got, 1)
	s.Run(0, "run", "marker/s")
	s.Run(0, "run", "marker/s")

	require.Len(t, got, 2)
	failure := <-got
	assert.Equal(t, []string{"failure", "marker/s failed", "https://sluice.example.com/runs/" + first.ID}, []string{failure.Occasion, failure.Title, failure.Link})
	assert.Contains(t, failure.Detail, "division by zero")
	assert.Equal(t, "marker/s has recovered", (<-got).Title)
	assert.Equal(t, []string{"recovery: marker/s has recovered"}, s.Told())

	s.Exec(`insert into broken values ('s')`)
	s.Run(1, "run", "marker/s")
	assert.Len(t, got, 1, "a new failure is news again")
}

func TestAChannelThatIsNamedAnewHearsOfAFailure(t *testing.T) {
	t.Parallel()
	s, telling := marktest.NewSite(t), marker("s", `policy: {notify: [{channel: Inbox}]}`)
	s.Exec(`insert into broken values ('s')`)
	fail := func() int {
		s.Apply(0, marktest.Inbox, telling)
		s.Run(1, "run", "marker/s")
		return len(s.Told())
	}
	assert.Equal(t, 1, fail())
	s.Apply(0, marker("s", `policy: {notify: [{channel: inbox}], priority: 1}`))
	assert.Equal(t, 1, fail(), "another change is no news")
	s.Apply(0, marker("s", ""))
	assert.Equal(t, 2, fail())
	s.Run(0, "delete", "marker/s")
	assert.Equal(t, 3, fail())
}

func TestAChannelThatIsDownHoldsUpNoRunAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	s, called, answers := marktest.NewSite(t), make(chan notice, 100), make(chan int)
	s.Exec(`insert into broken values ('s')`)
	s.Apply(0, marker("s", `policy: {notify: [{channel: ops}]}`), webhook(t, func(w http.ResponseWriter, r *http.Request, n notice) {
		called <- n
		select {
		case status := <-answers:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	s.Start("worker").Logged("worker started")
	s.Until(`select exists (select from sluice.process)`)
	s.Run(1, "run", "marker/s")
	testbed.Receive(t, called)
	s.Exec(`delete from broken`)
	assert.Equal(t, "succeeded", s.Command(0, "run", "marker/s").Status, "while the channel still hangs")
	for _, status := range []int{503, 503, 200, 200} {
		answers <- status
	}
	s.Until(`select count(*) = 2 from sluice.task where type = 'NOTICE_SEND' and status = 'FINISHED' and run_id is null`)
}

func TestAChannelCanBeTriedOut(t *testing.T) {
	t.Parallel()
	s := marktest.NewSite(t)
	s.Apply(0, marktest.Inbox, webhook(t, func(w http.ResponseWriter, _ *http.Request, _ notice) { w.WriteHeader(http.StatusBadGateway) }))
	s.Run(0, "channel", "test", "inbox")
	assert.Equal(t, []string{"test: a test of channel/inbox"}, s.Told())
	assert.Contains(t, s.Command(1, "channel", "test", "channel/ops").Problems[0].Error, "HTTP 502")
}
