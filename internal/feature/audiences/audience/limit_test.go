package audience_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
)

const limitedEnter = `onEnter: [{action: http, with: {url: $URL, limit: api}}]`

func delay(most time.Duration) { <-time.After(rand.N(most)) }

// deliverer returns the worker that runs the most deliveries, so that a kill lands in the middle of one.
func (s *site) deliverer(workers []*testbed.Process) (found *testbed.Process) {
	testbed.Until(s.t, "a worker delivers", func() bool {
		for _, id := range s.texts(`
			select worker from sluice.task_attempt join sluice.task on token = task_attempt.id
			where type = 'AUDIENCE_DELIVER' group by worker order by count(*) desc`) {
			for _, found = range workers {
				if !found.Exited() && strings.Contains(found.Logged("worker started"), id) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func TestSlowNoSpanHoldsMoreThanItsCallsThroughAKillAndAFlush(t *testing.T) {
	t.Parallel()
	const members, calls, per = 800, 100, 400 * time.Millisecond
	s := newSite(t, members)
	s.Site = s.With("SLUICE_LEASE=2s", "SLUICE_CONCURRENCY=2")
	s.apply(leads, limitOf("calls: 100, per: 400ms"),
		audienceOf(`onEnter: [{action: http, with: {url: $URL, limit: api, timeout: 2s}}]`, `policy: {retry: {max: 9, delay: 10ms}}`))
	s.lag.Store(int64(30 * time.Millisecond))
	s.answers(func(ctx context.Context, w http.ResponseWriter, c call) {
		delay(30 * time.Millisecond)
		failing(http.StatusInternalServerError, func(c call) bool { return c.number()%7 == 0 && c.earlier == 0 })(ctx, w, c)
	})
	workers := s.workers(3)
	id := s.run(0, "--detach").ID

	s.untilCalled(150)
	s.deliverer(workers).Signal(syscall.SIGKILL)
	s.untilCalled(400)
	require.NoError(t, testbed.OpenRedis(t, s.Redis.URL()).Do(t.Context(), "flushall").Err())
	s.untilIdle()

	assert.Equal(t, movement{Selected: members, Entered: members, Delivered: members}, s.command(0, "runs", "show", id).movement)
	seen := s.take()
	assert.Len(t, distinct(names(seen)), members)
	assert.LessOrEqual(t, busiest(seen, per), calls)
}

func TestRetryAfterPausesEveryUserOfTheLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.apply(leads, limitOf("calls: 100, per: 1s"), audienceOf(limitedEnter, noRetry))
	var asked atomic.Bool
	s.answers(func(_ context.Context, w http.ResponseWriter, _ call) {
		if !asked.Swap(true) {
			askForPause(w, "3")
		}
	})
	running := s.Start("run", "audience/hot")
	testbed.UntilSQL(t, s.DB, `select exists (select from sluice.delivery where reply is not null)`)
	s.Run(0, "task", "enqueue", "ping", "--args", `"`+s.URL+`"`)
	assert.Zero(t, running.Wait().Status, "a pause spends no retry")
	calls := s.take()
	require.Len(t, calls, 3)
	assert.GreaterOrEqual(t, calls[1].at.Sub(calls[0].at), 3*time.Second)
}

func TestHandlerAndAudienceDrawOnOneAllowance(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.apply(leads, limitOf("calls: 2, per: 1h"), audienceOf(limitedEnter))
	ping := []string{"task", "enqueue", "ping", "--args", `"` + s.URL + `"`}
	s.Run(0, ping...)
	s.workers(1)
	s.run(0, "--detach")
	s.untilCalled(2)
	s.Run(0, append(ping, "--detach")...)
	testbed.UntilSQL(t, s.DB, `select count(*) = 2 from sluice.task where status = 'READY' and retry_count = 0 and due_datetime > now() + '50 min'`)
	assert.Len(t, s.take(), 2)
	assert.Equal(t, []string{"delivered 1", "pending 0"}, s.texts(`select status || ' ' || attempts from sluice.delivery order by 1`))
}

func TestSmoothLimitSpreadsItsCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t, 8)
	s.apply(leads, limitOf("calls: 240, per: 1m, smooth: true"), audienceOf(limitedEnter))
	began := time.Now()
	s.run(0)
	calls := s.take()
	require.Len(t, calls, 8)
	for i, c := range calls {
		assert.GreaterOrEqual(t, c.at.Sub(began), time.Duration(i)*250*time.Millisecond-100*time.Millisecond)
	}
}
