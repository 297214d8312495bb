package engine

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

const maxBackoff = 10 * time.Minute

// earlyEnd is the end of an attempt that did not finish its task: a failure, a snooze, an interruption or a release.
type earlyEnd struct {
	result    models.Result
	reason    string
	log       string
	permanent bool
	delay     time.Duration // of a snooze
	parkFor   string        // the receiver that a snooze is to wait for
}

// decide returns what becomes of the task.
func (early earlyEnd) decide(task *models.Task) transition {
	t := transition{
		result: early.result, reason: early.reason, log: early.log,
		status: models.Ready, retryCount: task.RetryCount, interruptions: task.Interruptions,
	}
	blamed := early.result == models.AttemptFailed
	switch {
	case task.CancelRequested:
		t.result, t.status, t.reason = models.AttemptCancelled, models.Cancel, ""
		return t
	case early.result == models.AttemptSnoozed && early.parkFor == "":
		t.delay, t.interruptions = early.delay, 0
	case early.result == models.AttemptInterrupted:
		blamed = task.Interruptions >= suspectInterruptions
		t.interruptions++
	}
	switch {
	case !blamed:
	case early.permanent || task.RetryCount >= task.MaxRetries:
		t.status, t.outcome = models.FinishedButError, models.Failed
	default:
		t.status, t.delay = models.Error, Backoff(worker.Retry{Delay: time.Duration(task.RetryDelayMS) * time.Millisecond}, task.RetryCount)
		t.retryCount++
	}
	return t
}

// Backoff returns the wait before a retry, given the number of earlier retries.
func Backoff(retry worker.Retry, earlier int) time.Duration {
	if retry.Delay > 0 {
		return retry.Delay
	}
	return min(time.Second<<min(earlier, 20), maxBackoff)
}

// recordEarlyEnd ends the attempt that has the token. It returns worker.ErrStale if the attempt has already ended.
func (tx *Tx) recordEarlyEnd(ctx context.Context, taskID, token string, early earlyEnd) (*models.Task, transition, error) {
	if err := tx.lockRunOf(ctx, taskID); err != nil {
		return nil, transition{}, err
	}
	task := &models.Task{}
	err := tx.NewSelect().Model(task).ExcludeColumn("args", "checkpoint").
		Where("id = ? and token = ?", taskID, token).For("no key update").Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		err = worker.ErrStale
	}
	if err != nil {
		return nil, transition{}, err
	}
	t := early.decide(task)
	var by runDelta
	by.count(t.status, t.outcome)
	tx.addToRun(task.RunID, by)
	if err = tx.endAttempt(ctx, task, t); err == nil && early.parkFor != "" && t.status == models.Ready {
		err = tx.park(ctx, taskID, early.parkFor)
	}
	return task, t, err
}

// endEarly records the early end of one of this runner's attempts, and retries for as long as a lease. If it never succeeds, the
// lease runs out and expire records an interruption instead.
func (r *runner) endEarly(a *attempt, early earlyEnd, abandoned bool) {
	ctx, cancel := context.WithTimeout(connect.WithShare(r.untilStopped, connect.Attempts), r.Lease)
	defer cancel()
	early.log = a.logLines.text()
	for warned := false; ctx.Err() == nil; _ = timing.Sleep(ctx, outageRetryDelay) {
		if abandoned && r.endSession(ctx, a.task.Token) != nil {
			continue
		}
		var t transition
		err := r.InTx(ctx, func(ctx context.Context, tx *Tx) (err error) {
			if err = tx.bindToLease(ctx, a.task.Token); err == nil {
				_, t, err = tx.recordEarlyEnd(ctx, a.task.ID, a.task.Token, early)
			}
			return err
		})
		if errors.Is(err, worker.ErrStale) {
			return
		}
		if err == nil {
			r.report(ctx, a.task, t, time.Since(a.started))
			if !t.status.Ended() && t.delay < time.Minute {
				time.AfterFunc(t.delay, r.due.Raise) // sooner than the next tick
			}
			return
		}
		if _, broken := errors.AsType[brokenError](err); broken && early.result == models.AttemptFailed && !early.permanent && !abandoned {
			early.result = models.AttemptInterrupted // PostgreSQL is down, which is the likely cause of the failure too
		}
		if !warned {
			warned = true
			r.log.WarnContext(ctx, "cannot record the end of an attempt; still trying", "task", a.task.ID, "error", err)
		}
	}
}

func (r *runner) endEarlyWithoutSlot(a *attempt, early earlyEnd) {
	_ = r.withQuerySlot(r.untilStopped, func() error { r.endEarly(a, early, false); return nil }) // or else its lease runs out
}

// earlyEndOf classifies an attempt that returned err before its task had finished.
func earlyEndOf(ctx context.Context, err error) earlyEnd {
	cause := context.Cause(ctx)
	if errors.Is(cause, errWindowClosed) {
		cause, err = nil, cause
	}
	snooze, snoozed := errors.AsType[*worker.SnoozeError](err)
	parked, _ := errors.AsType[parkError](err)
	_, permanent := errors.AsType[*worker.PermanentError](err)
	_, broken := errors.AsType[brokenError](err)
	switch {
	case errors.Is(cause, errShutdown):
		return earlyEnd{result: models.AttemptReleased}
	case errors.Is(cause, errLeaseLost), errors.Is(cause, errInDoubt):
		return earlyEnd{result: models.AttemptInterrupted, reason: cause.Error()}
	case cause != nil:
		return earlyEnd{result: models.AttemptFailed, reason: cause.Error()}
	case snoozed:
		return earlyEnd{result: models.AttemptSnoozed, delay: snooze.Delay, parkFor: parked.receiver}
	case broken:
		return earlyEnd{result: models.AttemptInterrupted, reason: "the connection to PostgreSQL broke: " + err.Error()}
	default:
		return earlyEnd{result: models.AttemptFailed, reason: err.Error(), permanent: permanent}
	}
}
