package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

const (
	// A worker reads a queue's runs again after minViewAge. Where its tasks are very short, or the runs are more than
	// fewRuns, it spends at most one part in viewCostRatio of its time on that, and waits from busyViewAge to maxViewAge.
	minViewAge    = 20 * time.Millisecond
	busyViewAge   = 100 * time.Millisecond
	maxViewAge    = 2 * time.Second
	fewRuns       = 64
	viewCostRatio = 50
	// maxViewTasks is about the most tasks that one read returns. It returns at least one of each run.
	maxViewTasks = 1024
	// withdrawDepth is how far from either end of a queue a message is searched for.
	withdrawDepth = 2000
)

// fairShare divides a worker's slots between the runs that wait in one queue at one priority. The next slot goes to the
// run that has the fewest, and among equals to the run whose last turn is longest ago. Tasks without a run count as one run.
//
// A queue in Redis is first in, first out. When it is the turn of the run at its front, the worker takes a message as
// usual. When it is another run's turn, that run's oldest task overtakes: the worker finds it in PostgreSQL and claims it
// without a message. The sharer is asked only after asynq has drawn a queue by its weight, so priorities keep their shares.
//
// Only the poller's goroutine calls overtake.
type fairShare struct {
	*runner
	views      map[string]*queueView // by the key of the queue's pending list
	overtaking sync.Map              // the ids of the tasks that are doing so
	takers     sync.WaitGroup
}

// queueView is what a worker last read of the runs in one priority of one queue. It is empty unless there are several.
type queueView struct {
	queue    string
	priority int
	runs     []*waitingRun
	turns    int // how many have been given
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
			s.views[redisKey(asynqQueue(queue, priority), "pending")] = &queueView{queue: queue, priority: priority}
		}
	}
	return s
}

// overtake gives out so many turns in a queue, and returns how many of them went to tasks that it has started itself.
// The others are for the messages at the queue's front.
func (s *fairShare) overtake(ctx context.Context, pendingKey string, turns int) (started int) {
	view := s.views[pendingKey]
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

// nextTurn adds the next turn to the slots of its run, and returns the task if that is not at the queue's front.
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
		s.Log.DebugContext(ctx, "cannot read which runs wait in a queue", "queue", view.queue, "error", err)
		runs, age = nil, maxViewAge
	} else if ahead > 0 || len(runs) > fewRuns {
		age = min(max(viewCostRatio*time.Since(began), busyViewAge), maxViewAge)
	}
	view.runs, view.expires = runs, time.Now().Add(age)
}

// start has a task overtake. To the pace it is a message like any other.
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

// withdrawMessage returns 0 if a worker has taken a message. Otherwise it removes the message, if that is within ARGV[2]
// places of either end of the queue. KEYS are the pending list and the message, and ARGV[1] is its id.
var withdrawMessage = redis.NewScript(`
	if redis.call("HGET", KEYS[2], "state") == "active" then return 0 end
	for _, direction in ipairs({1, -1}) do
		if redis.call("LPOS", KEYS[1], ARGV[1], "RANK", direction, "MAXLEN", ARGV[2]) then
			redis.call("LREM", KEYS[1], direction, ARGV[1])
			return redis.call("DEL", KEYS[2]) + 1
		end
	end
	return 1`)

// withdraw removes the message of a task that is about to overtake, and reports whether the task is still free. A message
// that it leaves in the queue is stale, and is purged when it reaches the front.
func (s *fairShare) withdraw(ctx context.Context, m message) (free bool) {
	ctx, cancel := context.WithTimeout(ctx, s.sendTimeout)
	defer cancel()
	keys := []string{redisKey(m.asynqQueue(), "pending"), redisKey(m.asynqQueue(), "t:"+m.id())}
	answer, err := withdrawMessage.Run(ctx, s.Redis, keys, m.id(), withdrawDepth).Int()
	return err != nil || answer > 0
}

// slotsByRun counts the attempts that have a slot, of one priority of one queue.
func (l *leases) slotsByRun(queue string, priority int) map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	slots := map[string]int{}
	for a := range l.held {
		if a.task.Queue == queue && a.task.Priority == priority && !a.slotsReleased.Load() {
			slots[a.task.RunID]++
		}
	}
	return slots
}
