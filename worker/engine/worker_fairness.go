package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// A worker reads a queue's runs again after minViewAge. If its tasks are very short, or there are more than fewRuns runs, it
	// waits viewCostRatio times as long as the read took, but from busyViewAge to maxViewAge.
	minViewAge    = 20 * time.Millisecond
	busyViewAge   = 100 * time.Millisecond
	maxViewAge    = 2 * time.Second
	fewRuns       = 64
	viewCostRatio = 50
	// maxViewTasks is about the most tasks that one read returns. It returns at least one of each run.
	maxViewTasks = 1024
)

// fairShare divides a worker's slots between the runs that wait in one queue at one priority. The next slot goes to the
// run that has the fewest, and among equals to the run whose last turn is longest ago. Tasks without a run count as one run.
//
// A queue in Redis is first in, first out. When it is the turn of the run at its front, the worker takes a message as
// usual. When it is another run's turn, that run's oldest task overtakes: the worker finds it in PostgreSQL and claims it
// without a message. fairShare is asked only after asynq has drawn a queue by its weight, so priorities keep their shares.
//
// Only the poller's goroutine calls overtake.
type fairShare struct {
	*runner
	views      map[string]*queueView // by the key of the queue's pending list
	overtaking sync.Map              // the ids of the messages whose tasks are overtaking
	takers     sync.WaitGroup
}

// queueView is what a worker last read of the runs in one priority of one queue. It is empty unless there are several.
type queueView struct {
	queue    string
	priority int
	runs     []*waitingRun
	turns    int // how many turns have been given out
	expires  time.Time
	outdated atomic.Bool
}

// waitingRun is a run's oldest tasks that have a message.
type waitingRun struct {
	id       string
	tasks    []waitingTask
	more     bool // it may have tasks beyond these
	lastTurn int
}

type waitingTask struct {
	message
	sent time.Time
}

func newFairShare(r *runner) *fairShare {
	s := &fairShare{runner: r, views: map[string]*queueView{}}
	for _, queue := range r.queues() {
		for priority := MinPriority; priority <= MaxPriority; priority++ {
			s.views[pendingKey(asynqQueue(queue, priority))] = &queueView{queue: queue, priority: priority}
		}
	}
	return s
}

// overtake gives out a number of turns in the queue that has the pendingKey. It returns how many went to tasks that it has started
// itself. The other turns are for the messages at the queue's front.
func (s *fairShare) overtake(ctx context.Context, key string, turns int) (started int) {
	view := s.views[key]
	if view.outdated.Swap(false) || time.Now().After(view.expires) {
		s.read(ctx, view)
	}
	if len(view.runs) == 0 || ctx.Err() != nil {
		return 0
	}
	slots := s.leases.slotsByRun(view.queue, view.priority)
	for range turns {
		if m, overtakes := view.nextTurn(slots); overtakes {
			s.start(ctx, view, m)
			started++
		}
	}
	return started
}

// nextTurn gives the next turn to a run, and counts it in slots. It returns the run's oldest task, and whether that task must
// overtake because it is not at the queue's front.
func (v *queueView) nextTurn(slots map[string]int) (_ message, overtakes bool) {
	if len(v.runs) == 0 {
		return message{}, false
	}
	byAge := func(a, b *waitingRun) int { return a.tasks[0].sent.Compare(b.tasks[0].sent) }
	run := slices.MinFunc(v.runs, func(a, b *waitingRun) int {
		return cmp.Or(cmp.Compare(slots[a.id], slots[b.id]), cmp.Compare(a.lastTurn, b.lastTurn), byAge(a, b))
	})
	task, overtakes := run.tasks[0], run != slices.MinFunc(v.runs, byAge)
	v.turns++
	run.lastTurn = v.turns
	slots[run.id]++
	switch {
	case len(run.tasks) > 1:
		run.tasks = run.tasks[1:]
	case overtakes || !run.more: // otherwise its last task stands for the rest, which keep the front
		v.runs = slices.DeleteFunc(v.runs, func(other *waitingRun) bool { return other == run })
	}
	return task.message, overtakes
}

// dispatchedHere is a condition on a row of task: it has a message in the queue $1 at the priority $2.
const dispatchedHere = `queue = $1 and priority = $2 and status in ('READY', 'ERROR') and dispatch_datetime is not null`

// oldestOfEachRun steps through an index from run to run, so its cost does not depend on the size of a backlog. It
// returns up to $3 tasks of each run and about $4 in all, and nothing if there is one run. It asks for a run by a range,
// since an equality would let the planner filter the index that lacks the run.
const oldestOfEachRun = `
	with recursive runs (run) as (
		(select coalesce(run_id, '') from sluice.task where ` + dispatchedHere + ` order by 1 limit 1)
		union all
		select (select coalesce(run_id, '') from sluice.task where ` + dispatchedHere + ` and coalesce(run_id, '') > run order by 1 limit 1)
		from runs where run is not null
	), share as materialized (
		select least($3::int8, $4::int8 / count(run) + 1) as most from runs
		having count(run) > 1 and (select ` + notPaused + ` from (select $1::text) task (queue)))
	select run, most, id, dispatch, dispatch_datetime from share, runs, lateral (
		select id, dispatch, dispatch_datetime from sluice.task
		where ` + dispatchedHere + ` and coalesce(run_id, '') between run and run
		order by coalesce(run_id, ''), dispatch_datetime limit most) oldest
	order by run, dispatch_datetime`

// read renews a view. If it fails the view is empty, and the queue is first in, first out until the next read.
func (s *fairShare) read(ctx context.Context, view *queueView) {
	ctx, cancel := context.WithTimeout(ctx, s.Lease/3) // a cut connection may never answer
	defer cancel()
	lastTurns := make(map[string]int, len(view.runs))
	for _, run := range view.runs {
		lastTurns[run.id] = run.lastTurn
	}
	var runs []*waitingRun
	began, ahead := time.Now(), s.prefetch.allowance()
	// A run's tasks that are overtaking may not have been claimed yet, so it asks for more than it can start.
	args := []any{view.queue, view.priority, 2*s.Concurrency + ahead, maxViewTasks}
	err := s.queryByKey(ctx, oldestOfEachRun, args, func(row pgx.Rows) error {
		var (
			runID string
			most  int
		)
		task := waitingTask{message: message{Queue: view.queue, Priority: view.priority}}
		if err := row.Scan(&runID, &most, &task.Payload.ID, &task.Dispatch, &task.sent); err != nil {
			return err
		}
		if _, taken := s.overtaking.Load(task.id()); taken {
			return nil
		}
		if len(runs) == 0 || runs[len(runs)-1].id != runID {
			lastTurn, known := lastTurns[runID]
			if !known { // it joins the back, or a stream of new runs would starve an old one
				lastTurn = view.turns
			}
			runs = append(runs, &waitingRun{id: runID, lastTurn: lastTurn})
		}
		run := runs[len(runs)-1]
		run.tasks = append(run.tasks, task)
		run.more = len(run.tasks) == most
		return nil
	})
	age := minViewAge
	if err != nil {
		s.log.DebugContext(ctx, "cannot read which runs wait in a queue", "queue", view.queue, "error", err)
		runs, age = nil, maxViewAge
	} else if ahead > 0 || len(runs) > fewRuns {
		age = min(max(viewCostRatio*time.Since(began), busyViewAge), maxViewAge)
	}
	view.runs, view.expires = runs, time.Now().Add(age)
}

// start takes a task that overtakes. The prefetcher counts it like any other message.
func (s *fairShare) start(ctx context.Context, view *queueView, m message) {
	s.overtaking.Store(m.id(), true)
	s.prefetch.fetch(1)
	s.prefetch.arrive()
	few := len(view.runs) <= fewRuns
	s.takers.Go(func() {
		worked := s.withdraw(ctx, m) && s.take(ctx, m.Payload.ID)
		s.overtaking.Delete(m.id())
		if worked && few && s.prefetch.allowance() == 0 {
			view.outdated.Store(true) // so that the tasks which it has spawned can have its slot
		}
		s.prefetch.leave(worked)
	})
}

// withdraw removes the message of a task that is about to overtake, and reports whether no worker has taken that message.
// A message that it leaves in the queue is stale, and is purged when it reaches the front.
func (s *fairShare) withdraw(ctx context.Context, m message) (free bool) {
	ctx, cancel := context.WithTimeout(ctx, s.sendTimeout)
	defer cancel()
	answer, err := s.runOnMessage(ctx, withdrawMessage, m.asynqQueue(), m.id(), withdrawDepth).Int()
	return err != nil || answer > 0
}
