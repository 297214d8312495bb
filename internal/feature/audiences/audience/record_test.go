package audience_test

import (
	"context"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

// holdCall keeps the first call for a member waiting until release is called, and answers every call with 200.
func (s *site) holdCall(key string) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}), make(chan struct{})
	s.answers(func(ctx context.Context, _ http.ResponseWriter, c call) {
		if c.Data.Key == key && c.earlier == 0 {
			close(came)
			select {
			case <-released:
			case <-ctx.Done():
			}
		}
	})
	return came, func() { close(released) }
}

func TestAnsweredCallsAreRecordedHoweverTheAttemptEnds(t *testing.T) {
	t.Parallel()
	const members = 200
	for name, stop := range map[string]func(s *site, command *testbed.Process){
		"cancel": func(s *site, _ *testbed.Process) {
			s.Run(0, "runs", "cancel", s.texts(`select id from sluice.run`)[0])
		},
		"SIGTERM": func(_ *site, command *testbed.Process) { command.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, members)
			s.apply(leads, limitOf("calls: 100, per: 200ms"), audienceOf(limitedEnter))
			arrived, release := s.holdCall("150")
			s.lag.Store(int64(60 * time.Millisecond))
			command := s.Start("run", "audience/hot")
			testbed.Receive(t, arrived)
			stop(s, command)
			release()
			command.Wait()
			assert.Len(t, s.texts(`select key from sluice.delivery where status = 'delivered'`), s.count())
			assert.Equal(t, s.count(), testbed.Value[int](t, s.DB, `select coalesce((counters->>'delivered')::int, 0) from sluice.run`))

			s.lag.Store(0)
			s.run(0)
			assert.ElementsMatch(t, each("entered %d", 1, members), s.seen())
		})
	}
}

func TestWorkerThatShutsDownWaitsForItsCallsAndStartsNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.Site = s.With("SLUICE_SHUTDOWN_GRACE=0s")
	s.define(`onEnter: [{action: http, with: {url: $URL, concurrency: 1, timeout: 1h}}]`)
	arrived, release := s.holdCall("2")
	worker := s.workers(1)[0]
	s.run(0, "--detach")
	testbed.Receive(t, arrived)
	worker.Signal(syscall.SIGTERM)
	testbed.UntilSQL(t, s.DB, `select not exists (select from sluice.process)`)
	release()
	require.Zero(t, worker.Wait().Status)
	assert.Equal(t, []string{"delivered 1", "delivered 1", "pending 0"}, s.texts(`select status || ' ' || attempts from sluice.delivery order by key`))

	s.workers(1)
	s.untilIdle()
	assert.Equal(t, each("entered %d", 1, 3), s.seen())
}

func TestTimeOutWhileAPageIsRecordedForgetsNoCall(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.define(hookEnter, `policy: {timeout: 3s, retry: {max: 3, delay: 10ms}}`)
	// The first record of a delivered call lasts until the attempt has timed out.
	s.exec(`create sequence records; create function outlast() returns trigger language plpgsql as $$ begin
			if nextval('records') = 1 then
				perform pg_sleep_until(max(start_datetime) + interval '3.3 s') from sluice.task_attempt;
			end if;
			return new;
		end $$;
		create trigger outlast before update on sluice.delivery for each row when (new.status = 'delivered') execute function outlast()`)
	assert.Equal(t, 3, s.run(0).Delivered)
	assert.ElementsMatch(t, each("entered %d", 1, 3), s.seen())
}

func TestCallThatIsAnsweredAfterADeleteIsRecordedAndLeavesNothingDue(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(`onEnter: [{action: http, with: {url: $URL}}, {action: tag, with: {tag: hot}}]`)
	arrived, release := s.holdCall("1")
	command := s.Start("run", "audience/hot")
	testbed.Receive(t, arrived)
	s.Run(0, "delete", "audience/hot")
	release()
	command.Wait()
	assert.Equal(t, []string{"delivered false", "dropped false"}, s.texts(`select status || ' ' || due from sluice.delivery order by id`))
	assert.Empty(t, s.tags())
}

func TestMultiStatusIsAFailureThatShowsTheReply(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.define(hookEnter)
	s.answers(func(_ context.Context, w http.ResponseWriter, _ call) {
		w.WriteHeader(http.StatusMultiStatus)
		_, _ = w.Write([]byte(`[{"error": "no such owner"}]`))
	})
	r := s.run(3)
	assert.Equal(t, movement{Selected: 1, Entered: 1, Failed: 1}, r.movement)
	assert.Contains(t, r.Problems[0].Error, `HTTP 207 [{"error": "no such owner"}]`)
	assert.Len(t, s.take(), 1)
}
