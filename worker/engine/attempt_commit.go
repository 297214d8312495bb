package engine

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// sessionPrefix and the token make the application_name of an attempt's transaction, by which expire finds and ends the session.
const sessionPrefix = "sluice attempt "

// attemptTx is the worker.Tx that a handler is given.
type attemptTx struct {
	*Tx
	spawned  []worker.Request
	counters models.Counters
	outcome  models.Outcome
	reason   string
	// handed, if set, is the value that HandOver has left for spawned[handedTo].
	handed   any
	handedTo int
}

// TxOf returns the engine's transaction under a handler's. It lets a built-in handler do more, such as starting runs.
func TxOf(tx worker.Tx) *Tx { return tx.(*attemptTx).Tx } //nolint:errcheck // a task gives no other

func (tx *attemptTx) Spawn(requests ...worker.Request) { tx.spawned = append(tx.spawned, requests...) }
func (tx *attemptTx) Count(name string, n int64)       { tx.counters[connect.Text(name)] += n }
func (tx *attemptTx) Partial(reason string)            { tx.outcome, tx.reason = models.Partial, reason }

func (tx *attemptTx) Fail(reason string) { tx.outcome, tx.reason = models.Failed, reason }

func (a *attempt) Finish(ctx context.Context, fn func(context.Context, worker.Tx) error) error {
	a.committing.Lock()
	defer a.committing.Unlock()
	end := transition{result: models.AttemptFinished, status: models.Finished, guardCancel: true}
	err := a.commit(ctx, true, fn, func(ctx context.Context, tx *attemptTx, by runDelta) error {
		end.outcome, end.reason, end.counters = tx.outcome, tx.reason, tx.counters
		end.retryCount, end.log = a.task.RetryCount, a.logLines.text()
		if tx.outcome != models.OK {
			end.status = models.FinishedButError
		}
		if tx.outcome == models.Failed {
			end.result = models.AttemptFailed
		}
		by.count(end.status, end.outcome)
		by.worked = tx.outcome == models.Partial || tx.outcome == models.OK && by.tasks.Total == 0
		tx.addToRun(a.task.RunID, by)
		return tx.endAttempt(ctx, a.task, end)
	})
	if err == nil {
		a.finished.Store(true)
		a.runner.report(ctx, a.task, end, time.Since(a.started))
	}
	return err
}

func (a *attempt) Checkpoint(ctx context.Context, state any, fn func(context.Context, worker.Tx) error) error {
	return a.saveCheckpoint(ctx, state, fn, false)
}

func (a *attempt) saveCheckpoint(ctx context.Context, state any, fn func(context.Context, worker.Tx) error, despiteCancel bool) error {
	a.committing.Lock()
	defer a.committing.Unlock()
	var (
		encoded   json.RawMessage
		cancelled bool
	)
	previous := *a.checkpoint.Load()
	err := a.commit(ctx, false, fn, func(ctx context.Context, tx *attemptTx, by runDelta) (err error) {
		if tx.outcome != models.OK {
			return worker.Permanent(errors.New("only Finish can end a task as partial or failed, not Checkpoint"))
		}
		if encoded, err = json.Marshal(state); err != nil {
			return worker.Permanent(fmt.Errorf("the checkpoint is not JSON: %w", err))
		}
		by.worked = len(by.counters) > 0 && by.tasks.Total == 0
		tx.addToRun(a.task.RunID, by)
		if err := tx.flush(ctx); err != nil {
			return err
		}
		err = tx.NewRaw(`
			update sluice.task set checkpoint = ?0, counters = sluice.add_counters(counters, ?1), update_datetime = now(),
				retry_count = case when ?2 then 0 else retry_count end,
				interruptions = case when ?2 then 0 else interruptions end
			where id = ?3 and token = ?4 and (?5 or not cancel_requested) returning cancel_requested`,
			string(encoded), jsonOf(tx.counters), !bytes.Equal(encoded, previous), a.task.ID, a.task.Token, despiteCancel).Scan(ctx, &cancelled)
		if errors.Is(err, sql.ErrNoRows) {
			return worker.ErrStale
		}
		if err == nil && cancelled && len(tx.spawned) > 0 {
			_, err = tx.CancelTask(ctx, a.task)
		}
		return err
	})
	if err == nil && cancelled {
		a.stop(errCancelled)
	}
	if err == nil && !bytes.Equal(encoded, previous) {
		a.checkpoint.Store(&encoded)
		a.task.RetryCount, a.task.Interruptions = 0, 0
		a.releaseIfContinuous()
	}
	if err == nil {
		a.pauseOutsideWindow(ctx)
	}
	return err
}

// commit runs the handler's fn, creates the tasks that fn spawned, and calls seal, all in one transaction. seal must UPDATE the
// task by its token. A SELECT is not enough, because it could pass just before another attempt took the task over.
func (a *attempt) commit(ctx context.Context, finishing bool, fn func(context.Context, worker.Tx) error,
	seal func(context.Context, *attemptTx, runDelta) error,
) error {
	if a.inDoubt {
		return worker.ErrStale
	}
	// Attempts in wait slots share a bounded number of transactions, or they could take all the pool's connections. A continuous
	// task has no slot either, but is exempt because its transactions may wait for its source.
	if fn != nil && a.slotsReleased.Load() && !continuous(a.task) {
		if a.commitErr = a.runner.waitSlots.transactions.Acquire(ctx, 1); a.commitErr != nil {
			return a.commitErr
		}
		defer a.runner.waitSlots.transactions.Release(1)
	}
	var next *handOver
	sealed, counters := false, models.Counters{}
	err := a.runner.InTx(ctx, func(ctx context.Context, inner *Tx) error {
		inner.skipDispatch = a.runner.inline
		tx := &attemptTx{Tx: inner, counters: counters, outcome: models.OK}
		err := tx.bindToLease(ctx, a.task.Token)
		if err == nil && fn != nil {
			err = fn(ctx, tx)
		}
		if err != nil {
			return err
		}
		rows, err := a.runner.newTaskRows(tx.spawned, a.task)
		if err != nil {
			return worker.Permanent(err)
		}
		if finishing && tx.handed != nil {
			next = &handOver{rows[tx.handedTo].ID, tx.handed}
		}
		if finishing {
			if err := tx.releaseUniqueKey(ctx, a.task, rows); err != nil {
				return err
			}
		}
		by := runDelta{counters: tx.counters}
		if by.tasks.Total, err = tx.spawn(ctx, rows); err != nil {
			return fmt.Errorf("spawn tasks: %w", err)
		}
		err = seal(ctx, tx, by)
		sealed = err == nil
		return err
	})
	if _, broken := errors.AsType[brokenError](err); broken && sealed {
		// The transaction may have committed, so the handler can neither repeat it nor go on. The next attempt finds out.
		a.inDoubt = true
		a.stop(errInDoubt)
	}
	if err == nil {
		a.next.Store(next)
	}
	if a.commitErr = err; err == nil && a.runner.counted != nil {
		a.runner.counted(a.task.Type, counters)
	}
	return err
}

// bindToLease names the session after an attempt, so that it is ended when the attempt's lease runs out. The transaction then
// needs no idle time-out, and may stay open while its handler computes.
func (tx *Tx) bindToLease(ctx context.Context, token string) error {
	_, err := tx.ExecContext(ctx, `set local application_name = ?; set local idle_in_transaction_session_timeout = 0`,
		sessionPrefix+token)
	return err
}

// releaseUniqueKey lets a task that is finishing spawn its successor under its own unique key. endAttempt writes the key back.
func (tx *Tx) releaseUniqueKey(ctx context.Context, task *models.Task, spawned []taskRow) error {
	succeeds := func(row taskRow) bool { return row.Type == task.Type && row.UniqueKey == task.UniqueKey }
	if task.UniqueKey == "" || !slices.ContainsFunc(spawned, succeeds) {
		return nil
	}
	if err := tx.lockRunOf(ctx, task.ID); err != nil {
		return err
	}
	return oneRow(tx.ExecContext(ctx, `update sluice.task set unique_key = null where id = ? and token = ?`, task.ID, task.Token))
}

// handOverDelay is how long a task that was handed over is reserved for its parent's worker. Any worker may take it after that.
const handOverDelay = 3 * time.Second

// handOver is a task that its parent's worker does next, and what the parent has left it in memory.
type handOver struct {
	id    string
	value any
}

// HandOver spawns a task from Finish, which this worker then starts at once in the same slot. The task gets value from HandedTo.
// It is an ordinary task, and must also work without the value, because a later attempt gets nothing.
func HandOver(tx worker.Tx, request worker.Request, value any) {
	own := tx.(*attemptTx) //nolint:errcheck // a task gives no other
	request.Delay = handOverDelay
	own.Spawn(request)
	own.handedTo, own.handed = len(own.spawned)-1, value
}

// HandedTo returns what the task's parent has left it, if this attempt has it.
func HandedTo[T any](task worker.Task) (value T, found bool) {
	value, found = task.(*attempt).handed.(T)
	return value, found
}
