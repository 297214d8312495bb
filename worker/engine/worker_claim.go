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

// suspectInterruptions is the number of interruptions that makes a task a suspect: it may be what kills its workers. A suspect
// runs alone, so that it takes no other task down, and each further interruption spends one of its retries.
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
	// An ordinary claim skips a suspect, which needs all the slots. After an error, the task is delivered again.
	return worked || ctx.Err() == nil && r.suspectWaits(ctx, id) && r.drainFor(ctx, id) && r.takeWith(ctx, id, int64(r.Concurrency), true)
}

// takePrefetched claims a task before it has a slot, so that a batch of claims can be larger than the number of free slots.
func (r *runner) takePrefetched(ctx context.Context, id string) (worked bool) {
	task := r.claimOne(ctx, &claim{id: id}, false)
	if task == nil {
		return false
	}
	if !r.acquireSoon(ctx) {
		r.endEarlyWithoutSlot(&attempt{task: task, started: time.Now(), logLines: &attemptLog{}}, earlyEnd{result: models.AttemptReleased})
		return false // counting it as work would make the worker prefetch as many again
	}
	r.runChain(ctx, task, 1)
	return true
}

// acquireSoon takes a slot, unless none comes free within maxPrefetchWait.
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
		waits, err = r.db.NewSelect().Model((*models.Task)(nil)).
			Where("id = ? and status in ('READY', 'ERROR') and due_datetime <= now() and interruptions >= ?", id, suspectInterruptions).
			Where(notPaused).Exists(ctx)
		return err
	})
	return err == nil && waits
}

// drainFor takes every slot for a suspect, and waits for the attempts in wait slots to end. No other task starts meanwhile, so it
// gives up once the suspect has run elsewhere or been cancelled.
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

// takeWith claims and runs a task in slots that the caller has acquired, and releases them.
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
	// While PostgreSQL is down this holds on to the message and retries, so that the worker does not empty Redis for nothing.
	ask := func() error { return r.claim(ctx, []*claim{wanted}, claimWaiting, alone) }
	for wanted.task == nil && ctx.Err() == nil && r.withQuerySlot(ctx, ask) != nil {
		_ = timing.Sleep(ctx, outageRetryDelay)
	}
	return wanted.task
}

// claim is a request to make token the token of a task. The field task is set if that succeeds.
type claim struct {
	id, token string
	early     bool // it need not be due
	task      *models.Task
}

// claimSQL returns the statement that claims tasks. It finds each task by its id alone, so that the planner cannot prefer an index
// on statuses. If it is repeated with the same token after a lost reply, it finds its own claim.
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

// A batch skips locked rows, because waiting for one would hold up all the others. A skipped task is then claimed alone.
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
	if err != nil { // rows may have arrived although the commit failed
		return err
	}
	for _, c := range claims {
		c.task = claimed[c.token]
	}
	return nil
}

// runChain makes an attempt at a task, and then at each task that is handed over. It releases the slots that it is given.
func (r *runner) runChain(ctx context.Context, task *models.Task, slots int64) {
	var handed any
	for {
		next, released := r.attempt(task, handed, slots)
		if released {
			if slots = 1; next == nil || !r.acquireSoon(ctx) {
				return
			}
		}
		if task = nil; next != nil {
			task, handed = r.claimOne(ctx, &claim{id: next.id, early: true}, false), next.value
		}
		if task == nil {
			r.slots.Release(slots)
			return
		}
	}
}
