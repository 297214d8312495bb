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

// maxInlineDelay is how far ahead a task may be due for Awaiter.Finish to wait for it. A task outside its window is often due
// later.
const maxInlineDelay = 10 * time.Minute

// inlineWorker does the tasks of the runs that a waiting command follows, inside that command's process.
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

// inlineEligible is a condition on a row of task: the task waits, its type is in $1, and its queue is in $2, is not paused and has
// no live worker.
const inlineEligible = `status in ('READY', 'ERROR') and type = any ($1::text[]) and queue = any (array(
	select queue from unnest($2::text[]) task (queue) where ` + notPaused + ` and ` + noLiveWorker + `))`

// selectInlineTasks returns the tasks that the end of a run in $4 has caused, and the oldest tasks of each run in $3. Its first
// condition avoids scanning a long backlog while workers are alive.
const selectInlineTasks = `
	select id, queue, priority, case when dispatch_datetime is null then 0 else dispatch end from (
		select caused.* from unnest($4::text[]) runs (run), lateral (select * from sluice.task where cause_id = run offset 0) caused
		union all
		select oldest.* from unnest($3::text[]) runs (run), lateral (
			select * from sluice.task where run_id = run and status in ('READY', 'ERROR') order by create_datetime offset 0) oldest) task
	where exists (select from unnest($2::text[]) task (queue) where ` + noLiveWorker + `)
		and due_datetime <= now() and id <> all ($5::text[]) and ` + inlineEligible + `
	limit $6`

// loadRuns reads the followed runs, and begins to follow the runs that they have caused, wait for or queue behind.
func (w *inlineWorker) loadRuns(ctx context.Context) (runs map[string]*models.Run, grew bool, err error) {
	var found []*models.Run
	//nolint:rowserrcheck // ScanRows does
	rows, err := w.db.DB.QueryContext(ctx, `
		with family as (select * from sluice.run where id = any ($1::text[]))
		table family
		union all select * from sluice.run where cause_id = any ($1::text[]) and trigger in ($2, $3)
		union all select * from sluice.run where id = any (array(
			select run_id from sluice.task_wait where (select run_id from sluice.task where id = task_id) = any ($1::text[])))
		union all select * from sluice.run where status = 'running' and lane = any (array(select lane from family where status = 'queued'))`,
		connect.Prepared, slices.Collect(maps.Keys(w.followed)), models.Member, models.Event)
	if err == nil {
		err = w.db.ScanRows(ctx, rows, &found)
	}
	runs = make(map[string]*models.Run, len(found))
	for _, run := range found {
		runs[run.ID], grew = run, grew || !w.followed[run.ID]
		w.followed[run.ID] = true
	}
	return runs, grew, err
}

func startedByEvent(runs map[string]*models.Run) []*models.Run {
	caused := slices.DeleteFunc(slices.Collect(maps.Values(runs)), func(run *models.Run) bool { return run.Trigger != models.Event })
	slices.SortFunc(caused, func(a, b *models.Run) int { return a.Created.Compare(b.Created) })
	return caused
}

func (w *inlineWorker) inProgress() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.taken))
}

// startTasks starts tasks in the free slots.
func (w *inlineWorker) startTasks(ctx context.Context, runs map[string]*models.Run) error {
	taking := w.inProgress()
	free := w.Concurrency + w.prefetch.slotlessCount() - len(taking)
	if free <= 0 {
		return nil
	}
	if w.anyParked.Load() || time.Since(w.lastWake) > dispatchInterval {
		w.lastWake = time.Now()
		if err := w.wakeParked(ctx, slices.AppendSeq([]string{}, maps.Keys(runs))); err != nil {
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
		if err := w.makeDue(ctx); err != nil {
			return err
		}
	}
	var next []message
	err := w.queryByKey(ctx, selectInlineTasks, []any{w.Types(), w.queues(), running, ended, append([]string{}, taking...), free}, func(row pgx.Rows) error {
		next = append(next, message{})
		m := &next[len(next)-1]
		return row.Scan(&m.Payload.ID, &m.Queue, &m.Priority, &m.Dispatch)
	})
	for _, m := range next {
		w.start(m)
	}
	return err
}

// expectsWork reports whether the inline worker will soon have a task of the followed runs to do.
func (w *inlineWorker) expectsWork(ctx context.Context) (expects bool, err error) {
	err = w.db.DB.QueryRowContext(ctx, `
		select exists (
				select from sluice.task where run_id = any ($3::text[]) and (due_datetime < now() + $4::interval or parked_for is not null) and `+inlineEligible+`)
			or exists (select from sluice.task where cause_id = any ($3::text[]) and parked_for is not null and `+inlineEligible+`)`,
		w.Types(), w.queues(), slices.Collect(maps.Keys(w.followed)), interval(maxInlineDelay)).Scan(&expects)
	return expects, err
}

func (w *inlineWorker) start(m message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken[m.Payload.ID] = true
	w.takers.Go(func() {
		if m.Dispatch > 0 {
			// Removing the message is optional: a worker that received it would find nothing to claim.
			w.takers.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(w.accepting), w.sendTimeout)
				defer cancel()
				_ = w.runOnMessage(ctx, removeMessage, m.asynqQueue(), m.id()).Err()
			})
		}
		w.take(w.accepting, m.Payload.ID)
		w.mu.Lock()
		delete(w.taken, m.Payload.ID)
		w.mu.Unlock()
		w.due.Raise()
	})
}
