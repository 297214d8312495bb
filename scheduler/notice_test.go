package scheduler_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/testbed"
)

const inbox = "{kind: Channel, name: inbox, spec: {type: inbox}}"

type notice struct{ Occasion, Resource, Title, Detail, Link string }

func (s *site) told() []string {
	return s.texts(`select occasion || ': ' || title from sluice.notice order by create_datetime`)
}

// webhook is a channel whose receiver hands each notice to fn.
func webhook(t *testing.T, fn func(http.ResponseWriter, *http.Request, notice)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Data notice }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		fn(w, r, body.Data)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return document("Channel", "ops", `type: webhook, url: "`+server.URL+`"`)
}

func TestTenFailuresAndARecoveryAreTwoNotices(t *testing.T) {
	t.Parallel()
	s, got := newSite(t), make(chan notice, 100)
	s.Env = append(s.Env, "SLUICE_PUBLIC_URL=https://sluice.example.com/")
	s.Apply(0, inbox, webhook(t, func(_ http.ResponseWriter, _ *http.Request, n notice) { got <- n }),
		marker("s", `policy: {notify: [{channel: ops, on: [failure, recovery]}, {channel: Inbox, on: [recovery]}]}`))
	s.Run(0, "run", "script/s")
	s.exec(`insert into broken values ('s')`)
	first := s.command(1, "run", "script/s")
	for range 9 {
		s.Run(1, "run", "script/s")
	}
	s.exec(`delete from broken`)
	s.Run(0, "run", "script/s", "--dry-run")
	require.Len(t, got, 1)
	s.Run(0, "run", "script/s")
	s.Run(0, "run", "script/s")

	require.Len(t, got, 2)
	failure := <-got
	assert.Equal(t, []string{"failure", "script/s failed", "https://sluice.example.com/runs/" + first.ID}, []string{failure.Occasion, failure.Title, failure.Link})
	assert.Contains(t, failure.Detail, "division by zero")
	assert.Equal(t, "script/s has recovered", (<-got).Title)
	assert.Equal(t, []string{"recovery: script/s has recovered"}, s.told())

	s.exec(`insert into broken values ('s')`)
	s.Run(1, "run", "script/s")
	assert.Len(t, got, 1, "a new failure is news again")
}

func TestAChannelThatIsNamedAnewHearsOfAFailure(t *testing.T) {
	t.Parallel()
	s, telling := newSite(t), marker("s", `policy: {notify: [{channel: Inbox}]}`)
	s.exec(`insert into broken values ('s')`)
	fail := func() int {
		s.Apply(0, inbox, telling)
		s.Run(1, "run", "script/s")
		return len(s.told())
	}
	assert.Equal(t, 1, fail())
	s.Apply(0, marker("s", `policy: {notify: [{channel: inbox}], priority: 1}`))
	assert.Equal(t, 1, fail(), "another change is no news")
	s.Apply(0, marker("s", ""))
	assert.Equal(t, 2, fail())
	s.Run(0, "delete", "script/s")
	assert.Equal(t, 3, fail())
}

func TestAChannelThatIsDownHoldsUpNoRunAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	s, called, answers := newSite(t), make(chan notice, 100), make(chan int)
	s.exec(`insert into broken values ('s')`)
	s.Apply(0, marker("s", `policy: {notify: [{channel: ops}]}`), webhook(t, func(w http.ResponseWriter, r *http.Request, n notice) {
		called <- n
		select {
		case status := <-answers:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	s.Start("worker").Logged("worker started")
	s.until(`select exists (select from sluice.process)`)
	s.Run(1, "run", "script/s")
	testbed.Receive(t, called)
	s.exec(`delete from broken`)
	assert.Equal(t, "succeeded", s.command(0, "run", "script/s").Status, "while the channel still hangs")
	for _, status := range []int{503, 503, 200, 200} {
		answers <- status
	}
	s.until(`select count(*) = 2 from sluice.task where type = 'NOTICE_SEND' and status = 'FINISHED' and run_id is null`)
}

func TestRejectedRowsAHoldAndAMissedFiringAreTold(t *testing.T) {
	t.Parallel()
	const held = "held: audience/a waits for approval"
	const notify = `policy: {notify: [{channel: inbox}]}`
	s, dir := newSite(t), filepath.Join(t.TempDir(), "data")
	repository, err := sample.Generate(sample.Shape{Seed: 1, First: day(1), Days: 1, Jobs: 20, BadEvery: 10})
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, repository.Write(dir))
	s.Apply(0, inbox, document("Plan", "p", `source: "`+dir+`", `+notify), document("Dataset", "marks", "table: mark, key: id"),
		document("Audience", "a", `dataset: marks, rule: {rules: [{field: what, operator: notNull}]}, `+notify),
		marker("s", `schedule: {cron: "@yearly", missed: skip}, `+notify))
	s.Run(3, "run", "plan/p")
	s.Run(3, "run", "audience/a")
	s.Run(0, "reject", s.command(3, "run", "audience/a").ID)
	s.Run(3, "run", "audience/a")
	s.exec(`update sluice.schedule set next_datetime = '2024-01-01 00:00+08'`)
	s.Start("up", "--listen", "127.0.0.1:0")
	s.until(`select count(*) >= 4 from sluice.notice`)
	assert.Equal(t, []string{"rejected: plan/p rejected rows", held, held, "missed: script/s missed its schedule"}, s.told())
	listed := testbed.JSON[[]notice](t, s.Run(0, "inbox", "--unread", "--json"))
	assert.Contains(t, listed[0].Detail, "the firings from 2024-01-01T00:00:00+08:00 to ")
	assert.Contains(t, listed[1].Detail, "the dataset is empty")
	assert.Contains(t, listed[3].Detail, "rows were rejected")
}

func TestAChannelCanBeTriedOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(0, inbox, webhook(t, func(w http.ResponseWriter, _ *http.Request, _ notice) { w.WriteHeader(http.StatusBadGateway) }))
	s.Run(0, "channel", "test", "inbox")
	assert.Equal(t, []string{"test: a test of channel/inbox"}, s.told())
	assert.Contains(t, s.command(1, "channel", "test", "channel/ops").Problems[0].Error, "HTTP 502")
}
