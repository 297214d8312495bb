package engine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/worker"
)

// turnstile is a handler that holds each task without an argument until the test lets one through.
type turnstile chan struct{}

func (s turnstile) handle(ctx context.Context, task worker.Task, arg string) error {
	if arg == "parent" {
		return task.Finish(ctx, write(arg, "child"))
	} else if arg != "" {
		return record(ctx, task, arg)
	}
	select {
	case <-s:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// letThroughUntil lets tasks through one at a time, until a query is true.
func (b *bed) letThroughUntil(s turnstile, query string, args ...any) {
	b.t.Helper()
	testbed.Until(b.t, query, func() bool {
		if testbed.Value[bool](b.t, b.db, query, args...) {
			return true
		}
		select {
		case s <- struct{}{}:
		default:
		}
		return false
	})
}

func TestSmallWorkDoesNotWaitForABacklog(t *testing.T) {
	t.Parallel()
	const backlog = 200
	run := func(b *bed) { b.start("", "parent") }
	for name, test := range map[string]struct{ large, small func(*bed) }{
		"a run behind a run":       {func(b *bed) { b.backlog(backlog) }, run},
		"a lone task behind a run": {func(b *bed) { b.backlog(backlog) }, func(b *bed) { b.enqueue("child") }},
		"a run behind lone tasks":  {func(b *bed) { b.backlog(backlog); b.exec(`update sluice.task set run_id = null`) }, run},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := make(turnstile)
			b := newBed(t, s.handle)
			test.large(b)
			b.work()
			b.until(`select count(*) = ? from sluice.task_attempt`, b.Concurrency)
			test.small(b)
			message := b.pending()[backlog-b.Concurrency]
			b.letThroughUntil(s, `select exists (select from effect where what = 'child')`)
			assert.Greater(t, b.count(`sluice.task where status = 'READY'`), backlog/2)
			assert.NotContains(t, b.pending(), message, "its message is withdrawn")
		})
	}
}

func TestTheNextSlotGoesToTheRunThatHasTheFewest(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	first, second, third := b.backlog(30), b.backlog(30), b.backlog(1)
	b.enqueue("of another priority", worker.WithPriority(1))
	s := newFairShare(b.silent())
	view := s.views[redisKey("job", "pending")]
	s.read(t.Context(), view)

	slots, overtakers := map[string]int{first: 4}, []string{}
	for range 7 {
		if m, overtakes := view.nextTurn(slots); overtakes {
			overtakers = append(overtakers, b.task(m.Payload.ID).RunID)
		}
	}
	assert.Equal(t, []string{second, third, second, second, second, second}, overtakers)
	assert.Equal(t, map[string]int{first: 5, second: 5, third: 1}, slots)

	b.exec(`insert into sluice.queue_pause values ('job')`)
	s.read(t.Context(), view)
	assert.Empty(t, view.runs, "nothing overtakes in a paused queue")
}

func TestNewRunsDoNotStarveAnOldOne(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	old, s := b.backlog(30), newFairShare(b.silent())
	view, turns := s.views[redisKey("job", "pending")], 0
	for range 12 {
		b.backlog(1)
		s.read(t.Context(), view)
		slots := map[string]int{}
		m, _ := view.nextTurn(slots)
		b.deliver(m.Payload.ID)
		turns += slots[old]
	}
	assert.GreaterOrEqual(t, turns, 3)
	assert.LessOrEqual(t, turns, 6)
}

func TestATaskIsDispatchedBeforeAllOfAnOlderBacklogIs(t *testing.T) {
	t.Parallel()
	b := newBed(t, record)
	b.backlog(1)
	b.exec(`
		insert into sluice.task (id, type, queue, run_id, due_datetime)
		select n, 'job', 'job', run.id, now() - interval '1 hour' + n * interval '1s' from sluice.run, generate_series(1, ?) n`, 2*dispatchBatchSize)
	id := b.enqueue("delayed", worker.WithDelay(time.Hour))
	b.hasten(id)
	require.Equal(t, dispatchBatchSize+1, b.dispatch())
	assert.Contains(t, b.pending(), id+"-1")
}
