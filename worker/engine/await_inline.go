package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// Once its own runs have ended, a command waits for no task that is due later than this, as one is outside its window.
const maxInlineDelay = 10 * time.Minute

// inlineWorker is a runner for a family of runs.
type inlineWorker struct {
	*runner
	followed      map[string]bool
	accepting     context.Context //nolint:containedctx // tasks are taken under it, across the calls of an Awaiter
	stopAccepting context.CancelFunc
	takers        sync.WaitGroup
	lastWake      time.Time // when it last looked for parked tasks

	mu    sync.Mutex
	taken map[string]bool
}

// inlineEligible is a condition on a row of task: the stand-in has its handler, $1, and its queue, $2, and no worker has.
const inlineEligible = `status in ('READY', 'ERROR') and type = any ($1::text[]) and queue = any (array(
	select queue from unnest($2::text[]) task (queue) where ` + notPaused + ` and ` + noLiveWorker + `))`

// selectInlineTasks takes the tasks that the end of a run of $4 has caused, and the oldest of each run of $3. Its first condition
// spares the scan of a long backlog while workers are alive.
const selectInlineTasks = `
	select id, queue, priority, case when dispatch_datetime is null then 0 else dispatch end from (
		select caused.* from unnest($4::text[]) runs (run), lateral (select * from sluice.task where cause_id = run offset 0) caused
		union all
		select oldest.* from unnest($3::text[]) runs (run), lateral (
			select * from sluice.task where run_id = run and status in ('READY', 'ERROR') order by create_datetime offset 0) oldest) task
	where exists (select from unnest($2::text[]) task (queue) where ` + noLiveWorker + `)
		and due_datetime <= now() and id <> all ($5::text[]) and ` + inlineEligible + `
	limit $6`

// loadRuns reads the family, and adds to it the runs that its own have caused or queue behind.
func (s *inlineWorker) loadRuns(ctx context.Context) (runs map[string]*models.Run, grew bool, err error) {
	var found []*models.Run
	//nolint:rowserrcheck // ScanRows does
	rows, err := s.DB.DB.QueryContext(ctx, `
		with family as (select * from sluice.run where id = any ($1::text[]))
		table family
		union all select * from sluice.run where cause_id = any ($1::text[]) and trigger in ($2, $3)
		union all select * from sluice.run where id = any (array(
			select run_id from sluice.task_wait where (select run_id from sluice.task where id = task_id) = any ($1::text[])))
		union all select * from sluice.run where status = 'running' and lane = any (array(select lane from family where status = 'queued'))`,
		connect.Prepared, slices.Collect(maps.Keys(s.followed)), models.Member, models.Event)
	if err == nil {
		err = s.DB.ScanRows(ctx, rows, &found)
	}
	runs = make(map[string]*models.Run, len(found))
	for _, run := range found {
		runs[run.ID], grew = run, grew || !s.followed[run.ID]
		s.followed[run.ID] = true
	}
	return runs, grew, err
}

func startedByEvent(runs map[string]*models.Run) []*models.Run {
	caused := slices.DeleteFunc(slices.Collect(maps.Values(runs)), func(run *models.Run) bool { return run.Trigger != models.Event })
	slices.SortFunc(caused, func(a, b *models.Run) int { return a.Created.Compare(b.Created) })
	return caused
}

func (s *inlineWorker) inProgress() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.taken))
}

// startTasks starts tasks in the free slots.
func (s *inlineWorker) startTasks(ctx context.Context, runs map[string]*models.Run) error {
	taking := s.inProgress()
	free := s.Concurrency + s.prefetch.slotlessCount() - len(taking)
	if free <= 0 {
		return nil
	}
	if s.anyParked.Load() || time.Since(s.lastWake) > dispatchInterval {
		s.lastWake = time.Now()
		if err := s.wakeParked(ctx, slices.AppendSeq([]string{}, maps.Keys(runs))); err != nil {
			return err
		}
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
	err := s.queryByKey(ctx, selectInlineTasks, []any{s.Types(), s.queues(), running, ended, append([]string{}, taking...), free}, func(row pgx.Rows) error {
		next = append(next, message{})
		m := &next[len(next)-1]
		return row.Scan(&m.Payload.ID, &m.Queue, &m.Priority, &m.Dispatch)
	})
	for _, m := range next {
		s.start(m)
	}
	return err
}

// expectsWork reports whether a task of the family's runs will soon be the stand-in's to do.
func (s *inlineWorker) expectsWork(ctx context.Context) (expects bool, err error) {
	err = s.DB.DB.QueryRowContext(ctx, `
		select exists (select from sluice.task where run_id = any ($3::text[]) and (due_datetime < now() + $4::interval or parked_for is not null) and `+inlineEligible+`)
			or exists (select from sluice.task where cause_id = any ($3::text[]) and parked_for is not null and `+inlineEligible+`)`,
		s.Types(), s.queues(), slices.Collect(maps.Keys(s.followed)), interval(maxInlineDelay)).Scan(&expects)
	return expects, err
}

func (s *inlineWorker) start(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[m.Payload.ID] = true
	s.takers.Go(func() {
		if m.Dispatch > 0 {
			// Only tidiness: left there, the message would find nothing to claim.
			s.takers.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(s.accepting), s.sendTimeout)
				defer cancel()
				_ = s.removeMessages(ctx, m.asynqQueue(), m.id())
			})
		}
		s.take(s.accepting, m.Payload.ID)
		s.mu.Lock()
		delete(s.taken, m.Payload.ID)
		s.mu.Unlock()
		s.due.Raise()
	})
}
