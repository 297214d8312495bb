package engine

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// A task that has been interrupted this often may be what kills its workers. From then on it runs alone, so that it
// takes no other task down, and each further interruption is its own fault and spends an attempt.
const suspectInterruptions = 2

const outageRetryDelay = 250 * time.Millisecond

// take claims a task and makes one attempt at it. It returns false if there is nothing to claim, or no slot came free.
func (r *runner) take(ctx context.Context, id string) (worked bool) {
	r.taking.RLock()
	defer r.taking.RUnlock()
	if r.prefetch.allowance() > 0 {
		worked = r.takePrefetched(ctx, id)
	} else {
		worked = r.slots.Acquire(ctx, 1) == nil && r.takeWith(ctx, id, 1, false)
	}
	// After an error, the task is delivered again.
	return worked || ctx.Err() == nil && r.suspectWaits(ctx, id) && r.drainFor(ctx, id) && r.takeWith(ctx, id, int64(r.Concurrency), true)
}

// takePrefetched claims first, so that a batch of claims is not bounded by the slots that happen to be free.
func (r *runner) takePrefetched(ctx context.Context, id string) (worked bool) {
	task := r.claimOne(ctx, &claim{id: id}, false)
	if task == nil {
		return false
	}
	if !r.acquireSoon(ctx) {
		r.endEarlyWithoutSlot(&attempt{task: task, started: time.Now(), logLines: &attemptLog{}}, earlyEnd{result: models.AttemptReleased})
		return false // counted as work, it would keep up the pace, and have as many taken ahead again
	}
	r.runChain(ctx, task, 1)
	return true
}

// acquireSoon takes a slot, unless none comes free within handBackAfter.
func (r *runner) acquireSoon(ctx context.Context) bool {
	if r.slots.TryAcquire(1) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, maxPrefetchWait)
	defer cancel()
	return r.slots.Acquire(ctx, 1) == nil
}

func (r *runner) suspectWaits(ctx context.Context, id string) (waits bool) {
	ctx, cancel := context.WithTimeout(connect.WithShare(ctx, connect.Attempts), r.Lease)
	defer cancel()
	err := r.withQuerySlot(ctx, func() (err error) {
		waits, err = r.DB.NewSelect().Model((*models.Task)(nil)).
			Where("id = ? and status in ('READY', 'ERROR') and due_datetime <= now() and interruptions >= ?", id, suspectInterruptions).
			Where(notPaused).Exists(ctx)
		return err
	})
	return err == nil && waits
}

// drainFor takes every slot for a suspect, and waits for the attempts in the wait slots to end. No other task starts
// meanwhile, so it gives up once the suspect has run elsewhere or been cancelled.
func (r *runner) drainFor(ctx context.Context, id string) bool {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watching.Go(func() {
		defer giveUp()
		for _ = timing.Sleep(ctx, cancelCheckInterval); r.suspectWaits(ctx, id); {
			_ = timing.Sleep(ctx, cancelCheckInterval)
		}
	})
	if r.slots.Acquire(ctx, int64(r.Concurrency)) != nil {
		return false
	}
	for !r.waitSlots.idle() {
		if timing.Sleep(ctx, awaitInterval) != nil {
			r.slots.Release(int64(r.Concurrency))
			return false
		}
	}
	return true
}

// takeWith uses slots that have been acquired, and releases them.
func (r *runner) takeWith(ctx context.Context, id string, slots int64, alone bool) (claimed bool) {
	task := r.claimOne(ctx, &claim{id: id}, alone)
	if task == nil {
		r.slots.Release(slots)
		return false
	}
	r.runChain(ctx, task, slots)
	return true
}

// claimOne returns nil if there is nothing to claim, or ctx has ended.
func (r *runner) claimOne(ctx context.Context, wanted *claim, alone bool) *models.Task {
	wanted.token = models.NewID()
	if !alone && ctx.Err() == nil {
		r.claims.add(wanted)
	}
	// While PostgreSQL is away this keeps its message's place, so that the worker does not drain Redis in vain.
	ask := func() error { return r.claim(ctx, []*claim{wanted}, claimWaiting, alone) }
	for wanted.task == nil && ctx.Err() == nil && r.withQuerySlot(ctx, ask) != nil {
		_ = timing.Sleep(ctx, outageRetryDelay)
	}
	return wanted.task
}

// claim asks that token become a task's token. task is set once it has.
type claim struct {
	id, token string
	early     bool // it need not be due
	task      *models.Task
}

// claimSQL finds each task by its id alone, so that no index on statuses can look better. Asked again with the same
// token, after a lost reply, it finds its own claim.
func claimSQL(lock string) string {
	const columns = `id, token, type, args, checkpoint, coalesce(summary, ''), coalesce(resource, ''), coalesce(run_id, ''),
		coalesce(plan_id, ''), coalesce(unique_key, ''), coalesce(time_window, ''), queue, priority, log_level, max_retries,
		retry_delay_ms, timeout_ms, attempts, retry_count, interruptions, due_datetime, update_datetime`
	return `
		with found as materialized (
			select task.*, wanted.token as wanted, early from unnest($1::text[], $2::text[], $9::bool[]) wanted (id, token, early),
				lateral (select * from sluice.task where id = wanted.id for no key update ` + lock + `) task
		), claimed as (
			update sluice.task set status = 'RUNNING', token = free.wanted, attempts = attempts + 1, dispatch_datetime = null,
				due_datetime = least(due_datetime, now()), parked_for = null, update_datetime = now()
			from (
				select id as key, wanted from found task
				where status = any ($3::text[]) and (due_datetime <= now() or early and attempts = 0) and type = any ($4::text[])
					and ($5 or interruptions < $6) and ` + notPaused + `) free
			where id = free.key returning task.*
		), recorded as (
			insert into sluice.task_attempt (id, task_id, number, worker, lease_datetime) select token, id, attempts, $7, now() + $8::interval from claimed)
		select ` + columns + ` from claimed union all select ` + columns + ` from found where token = wanted`
}

// A batch waits for no row, since that would hold up all the others. What it leaves is claimed alone.
var claimInBatch, claimWaiting = claimSQL("skip locked"), claimSQL("")

func (r *runner) claim(ctx context.Context, claims []*claim, statement string, alone bool) error {
	// A claim that shutdown cut short might commit unseen, and leave the task to wait out a lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.Lease)
	defer cancel()
	ids, tokens, claimed := make([]string, len(claims)), make([]string, len(claims)), make(map[string]*models.Task, len(claims))
	early := make([]bool, len(claims))
	for i, c := range claims {
		ids[i], tokens[i], early[i] = c.id, c.token, c.early
	}
	args := []any{ids, tokens, models.Running.Before(), r.Types(), alone, suspectInterruptions, r.id, r.Lease, early}
	err := r.queryByKey(ctx, statement, args, func(row pgx.Rows) error {
		t := &models.Task{Status: models.Running}
		err := row.Scan(&t.ID, &t.Token, &t.Type, (*[]byte)(&t.Args), (*[]byte)(&t.Checkpoint), &t.Summary, &t.Resource, &t.RunID,
			&t.PlanID, &t.UniqueKey, &t.Window, &t.Queue, &t.Priority, &t.LogLevel, &t.MaxRetries,
			&t.RetryDelayMS, &t.TimeoutMS, &t.Attempts, &t.RetryCount, &t.Interruptions, &t.Due, &t.Updated)
		claimed[t.Token] = t
		return err
	})
	if err != nil { // its rows have come, but perhaps not its commit
		return err
	}
	for _, c := range claims {
		c.task = claimed[c.token]
	}
	return nil
}
