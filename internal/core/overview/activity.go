package overview

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// Span is how far back activity is counted.
type Span string

// Spans lists those there are.
func Spans() []Span { return []Span{"1h", "24h", "7d"} }

var spans = map[Span]struct {
	step  time.Duration
	steps int
}{"1h": {time.Minute, 60}, "24h": {30 * time.Minute, 48}, "7d": {3 * time.Hour, 56}}

// ticksPerStep is how often the backlog is sampled in a step. Most bursts of work begin and end within one step.
const ticksPerStep = 300

// Step is what happened to tasks from one time to the next.
type Step struct {
	From    time.Time
	OK      int
	Partial int
	Failed  int
	// Backlog is the tasks that were due and had not ended, at its end, and Peak the most that they were.
	Backlog int
	Peak    int
}

// activityCache keeps each count for twenty times as long as its query took, so that open pages put little load on a busy database.
type activityCache struct {
	mu    sync.Mutex
	steps map[Span][]Step
	until map[Span]time.Time
}

// Activity returns the steps of a span. It counts from the table task, so it covers every process and needs no Prometheus.
func (s *Service) Activity(ctx context.Context, actor access.Actor, span Span) ([]Step, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	if _, known := spans[span]; !known {
		return nil, fault.Usage.New("the span is one of 1h, 24h and 7d")
	}
	c := &s.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); began.After(c.until[span]) {
		steps, err := s.count(ctx, span)
		if err != nil {
			return nil, err
		}
		if c.steps == nil {
			c.steps, c.until = map[Span][]Step{}, map[Span]time.Time{}
		}
		c.steps[span], c.until[span] = steps, began.Add(20*time.Since(began))
	}
	return c.steps[span], nil
}

// change is the tasks that became due at a tick, or those that ended at it with one outcome.
type change struct {
	Tick, Tasks int
	Due         bool
	Outcome     models.Outcome
}

func (s *Service) count(ctx context.Context, span Span) ([]Step, error) {
	step, steps := spans[span].step, make([]Step, spans[span].steps)
	from := time.Now().Truncate(step).Add(-time.Duration(len(steps)-1) * step)
	var changes []change
	// A task is found by when it was created, which is indexed, or by its being open. So one that was created more than
	// a span before the first step, and has ended since, is left out.
	err := s.DB.NewRaw(`
		select coalesce(due, ended) as tick, grouping(due) = 0 as due, outcome, sum(tasks)::int as tasks
		from (
			select least(due, ended) as due, ended, outcome, tasks from (
				select greatest(0, floor(date_part('epoch', case when attempts > 1 or due_datetime is null then create_datetime
						else due_datetime end - ?0) / ?1))::int as due,
					case when status in ('READY', 'RUNNING', 'ERROR') then ?2 else floor(date_part('epoch', update_datetime - ?0) / ?1) end::int as ended,
					outcome, count(*) as tasks
				from sluice.task
				where (create_datetime >= ?3 and update_datetime >= ?0 or status in ('READY', 'ERROR') and dispatch_datetime is null
						or status in ('READY', 'ERROR') and dispatch_datetime is not null
						or id = any (array(select task_id from sluice.task_attempt where end_datetime is null)))
					and (due_datetime <= now() or parked_for is not null or attempts > 0 and status <> 'READY' and status <> 'ERROR')
				group by 1, 2, 3) alike) alike
		group by grouping sets ((alike.due), (ended, outcome))`,
		from, step.Seconds()/ticksPerStep, len(steps)*ticksPerStep, from.Add(-time.Duration(len(steps))*step)).Scan(ctx, &changes)
	for i := range steps {
		steps[i].From = from.Add(time.Duration(i) * step)
	}
	tally(steps, changes)
	return steps, err
}

func tally(steps []Step, changes []change) {
	growth := make([]int, len(steps)*ticksPerStep)
	for _, c := range changes {
		if c.Tick < 0 || c.Tick >= len(growth) {
			continue
		}
		if c.Due {
			growth[c.Tick] += c.Tasks
			continue
		}
		growth[c.Tick] -= c.Tasks
		switch at := &steps[c.Tick/ticksPerStep]; c.Outcome {
		case models.OK:
			at.OK += c.Tasks
		case models.Partial:
			at.Partial += c.Tasks
		case models.Failed:
			at.Failed += c.Tasks
		}
	}
	backlog := 0
	for tick, grown := range growth {
		backlog += grown
		at := &steps[tick/ticksPerStep]
		at.Backlog, at.Peak = backlog, max(at.Peak, backlog)
	}
}
