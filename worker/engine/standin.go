package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// Once its own runs have ended, a command waits for no task that is due later than this, as one is outside its window.
const standInPatience = 10 * time.Minute

// standIn is a runner for a family of runs.
type standIn struct {
	*runner
	family map[string]bool
	open   context.Context //nolint:containedctx // tasks are taken under it, across the calls of an Awaiter
	shut   context.CancelFunc
	takers sync.WaitGroup

	mu     sync.Mutex
	taking map[string]bool
}

// ours is a condition on a row of task: the stand-in has its handler, ?0, and its queue, ?1, and no worker has.
const ours = `status in ('READY', 'ERROR') and type in (?0) and queue = any (?1::text[]) and ` + notPaused + ` and ` + unserved + `
	and exists ( -- spares the scan of a long backlog while workers are alive
		select from unnest(?1::text[]) task (queue) where ` + unserved + `)`

// gather reads the family, and adds to it the runs that its own have caused or queue behind.
func (s *standIn) gather(ctx context.Context) (runs map[string]*models.Run, grew bool, err error) {
	var found []*models.Run
	err = s.DB.NewRaw(`
		with family as (select * from run where id = any (?0::text[]))
		table family
		union all select * from run where cause_id = any (?0::text[]) and trigger in (?1, ?2)
		union all select * from run where id = any (array(
			select run_id from task_wait where (select run_id from task where id = task_id) = any (?0::text[])))
		union all select * from run where status = 'running' and lane = any (array(select lane from family where status = 'queued'))`,
		array(slices.Collect(maps.Keys(s.family))), models.Member, models.Event).Scan(ctx, &found)
	runs = make(map[string]*models.Run, len(found))
	for _, run := range found {
		runs[run.ID], grew = run, grew || !s.family[run.ID]
		s.family[run.ID] = true
	}
	return runs, grew, err
}

func byEvent(runs map[string]*models.Run) []*models.Run {
	caused := slices.DeleteFunc(slices.Collect(maps.Values(runs)), func(run *models.Run) bool { return run.Trigger != models.Event })
	slices.SortFunc(caused, func(a, b *models.Run) int { return a.Created.Compare(b.Created) })
	return caused
}

func (s *standIn) underWay() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.taking))
}

// work starts tasks in the free slots, the newest first: a file's pages then merge while other files are read.
func (s *standIn) work(ctx context.Context, runs map[string]*models.Run) error {
	taking := s.underWay()
	if len(taking) >= s.Concurrency {
		return nil
	}
	var running, ended []string
	for id, run := range runs {
		if run.Status.Ended() {
			ended = append(ended, id)
		} else {
			running = append(running, id)
		}
	}
	if len(runs) > 1 || len(running) == 1 && runs[running[0]].Status == models.RunQueued {
		if err := s.makeDue(ctx); err != nil {
			return err
		}
	}
	var next []message
	const candidates = `
		select id, queue, priority, case when dispatch_datetime is null then 0 else dispatch end as dispatch from task
		where due_datetime <= now() and id <> all (?4::text[]) and ` + ours
	err := s.DB.NewRaw(`
		`+candidates+` and cause_id = any (?3::text[])
		union all
		select newest.* from unnest(?2::text[]) runs (run), lateral (`+candidates+` and run_id = run order by create_datetime desc limit ?5) newest
		limit ?5`,
		bun.List(s.Types()), array(s.queues()), array(running), array(ended), array(taking), s.Concurrency-len(taking)).Scan(ctx, &next)
	for _, m := range next {
		s.start(m)
	}
	return err
}

// expectsWork reports whether a task of the family's runs will soon be the stand-in's to do.
func (s *standIn) expectsWork(ctx context.Context) (expects bool, err error) {
	err = s.DB.NewRaw(`select exists (select from task where run_id = any (?2::text[]) and due_datetime < now() + ?3::interval and `+ours+`)`,
		bun.List(s.Types()), array(s.queues()), array(slices.Collect(maps.Keys(s.family))), interval(standInPatience)).Scan(ctx, &expects)
	return expects, err
}

func (s *standIn) start(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taking[m.Payload.ID] = true
	s.takers.Go(func() {
		if m.Dispatch > 0 {
			// Only tidiness: left there, the message would find nothing to claim.
			s.takers.Go(func() { _ = s.inspector.DeleteTask(m.asynqQueue(), m.id()) })
		}
		s.take(s.open, m.Payload.ID)
		s.mu.Lock()
		delete(s.taking, m.Payload.ID)
		s.mu.Unlock()
		s.due.Raise()
	})
}
