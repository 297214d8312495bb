package audience_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

func uncorrected(c call) bool { return c.Data.Record["name"] != "corrected" }

func (s *site) correct(id int) { s.exec(`update leads set name = 'corrected' where id = ?`, id) }

func TestNextRunRetriesAnEnterWithThePresentRecordUnderANewID(t *testing.T) {
	t.Parallel()
	type delivery struct {
		ID, Status string
		Record     struct{ Name string }
	}
	s := newSite(t, 2)
	s.define(`onEnter: [{action: http, with: {url: $URL/a, concurrency: 1}}, {action: http, with: {url: $URL/b}}]`, hookLeave)
	s.answers(failing(http.StatusUnprocessableEntity, func(c call) bool { return c.path == "/a" && uncorrected(c) }))
	s.run(3)
	first := s.take()

	s.correct(1)
	assert.Equal(t, movement{Selected: 2, Entered: 2, Delivered: 1, Failed: 1}, s.run(3).movement)
	second := s.take()
	require.Equal(t, []string{"entered/a 1", "entered/a 2"}, names(second))
	assert.NotEqual(t, first[0].id, second[0].id)
	assert.Greater(t, second[0].Data.Sequence, first[0].Data.Sequence)
	assert.Equal(t, first[1].id, second[1].id, "a record that is unchanged keeps its id")
	var story []string
	for _, d := range testbed.JSON[[]delivery](t, s.Run(0, "deliveries", "audience/hot", "1", "--json")) {
		story = append(story, d.Status+" "+d.Record.Name)
	}
	assert.Equal(t, []string{"delivered corrected", "delivered lead 1", "dropped lead 1"}, story, "the log shows what each call sent")

	s.pruneAll()
	s.exec(`update leads set hot = false, name = 'gone'`)
	s.run(0)
	left := map[string]any{}
	for _, c := range s.take() {
		left[c.String()] = c.Data.Record["name"]
	}
	assert.Equal(t, map[string]any{"left 1": "corrected", "left 2": "lead 2"}, left)
}

func TestRetryWithinARunHasThePresentRecordUnlessTheCallMayHaveWorked(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	s.define(hookEnter, quickRetry)
	s.answers(func(ctx context.Context, w http.ResponseWriter, c call) {
		if c.earlier > 0 || !uncorrected(c) {
			return
		}
		_, err := s.DB.ExecContext(ctx, `update leads set name = 'corrected', hot = id <> 4 where id = ?`, c.number())
		assert.NoError(t, err) //nolint:testifylint // this runs in the receiver's goroutine
		switch c.number() {
		case 2:
			w.WriteHeader(http.StatusGatewayTimeout)
		case 3:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	assert.Equal(t, 4, s.run(0).Delivered)
	last := map[string]any{}
	for _, c := range s.take() {
		last[c.Data.Key] = c.Data.Record["name"]
	}
	assert.Equal(t, map[string]any{"1": "corrected", "2": "lead 2", "3": "lead 3", "4": "lead 4"}, last, "4 has stopped matching")
	assert.Len(t, s.byID, 5)
}

func TestRetriedAndApprovedRunsSendThePresentRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	s.define(hookEnter, `hold: {maxLeft: 1}`, `policy: {retry: {delay: 1h}}`)
	s.answers(failing(http.StatusInternalServerError, func(c call) bool { return c.number() == 1 && uncorrected(c) }))
	command := s.Start("run", "audience/hot", "--json")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.task where status = 'READY' and due_datetime > now() + '50 min')`)
	id := s.texts(`select id from sluice.run`)[0]
	s.Run(0, "runs", "cancel", id)
	command.Wait()
	s.correct(1)
	assert.Equal(t, 1, s.command(0, "runs", "retry", id).Delivered)

	s.answers(failing(http.StatusBadRequest, uncorrected))
	s.heat(`true`)
	s.run(3)
	s.heat(`id = 0`)
	held := s.run(3)
	s.correct(0)
	assert.Equal(t, 1, s.command(0, "approve", held.ID).Delivered)
}

func TestIDChangesWithTheBodyAndOnlyWithIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.answers(failing(http.StatusBadRequest, always))
	for _, change := range []struct {
		with, name string
		ids        int
	}{
		{`body: {data: {key: "{{key}}", hot: "{{record.hot}}"}}`, "first", 1},
		{`body: {data: {key: "{{key}}", hot: "{{record.hot}}"}}, timeout: 9s, headers: {X-Team: sales}`, "unread", 1},
		{`body: {data: {key: "{{key}}", name: "{{record.name}}"}}`, "unread", 2},
		{`body: {data: {key: "{{key}}", name: "{{record.name}}"}}`, "read", 3},
	} {
		s.define(`onEnter: [{action: http, with: {url: $URL, ` + change.with + `}}]`)
		s.exec(`update leads set name = ?`, change.name)
		s.run(3)
		assert.Len(t, s.take(), 1)
		assert.Len(t, s.byID, change.ids, change)
	}
}

// A slow failure could otherwise use up every attempt's turn, so that no call is ever made.
func TestDatasetThatCannotBeReadIsNotAskedAgainBeforeTheRetries(t *testing.T) {
	t.Parallel()
	s := newSite(t, 5)
	s.define(`onEnter: [{action: http, with: {url: $URL, concurrency: 1}}]`, quickRetry)
	s.answers(func(ctx context.Context, w http.ResponseWriter, c call) {
		if c.earlier == 0 {
			_, err := s.DB.ExecContext(ctx, `drop table if exists leads`)
			assert.NoError(t, err) //nolint:testifylint // this runs in the receiver's goroutine
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		var unread int
		assert.NoError(t, s.DB.NewRaw(`select count(*) from sluice.delivery where stale`).Scan(ctx, &unread)) //nolint:testifylint // this runs in the receiver's goroutine
		assert.Zero(t, unread)
		assert.Equal(t, "lead "+c.Data.Key, c.Data.Record["name"])
	})
	r := s.run(0)
	assert.Equal(t, 5, r.Delivered)
	assert.Contains(t, s.Run(0, "runs", "logs", r.ID).Stdout, "is tried again with the records that were read before")
}
