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

// earlyEnd is the end of an attempt that did not finish its task.
type earlyEnd struct {
	result    models.Result
	reason    string
	log       string
	permanent bool
	delay     time.Duration // of a snooze
	parkFor   string        // the receiver that a snooze is to wait for
}

// decide says what becomes of the task.
func (s earlyEnd) decide(task *models.Task) transition {
	t := transition{
		result: s.result, reason: s.reason, log: s.log,
		status: models.Ready, retryCount: task.RetryCount, interruptions: task.Interruptions,
	}
	blamed := s.result == models.AttemptFailed
	switch {
	case task.CancelRequested:
		t.result, t.status, t.reason = models.AttemptCancelled, models.Cancel, ""
		return t
	case s.result == models.AttemptSnoozed && s.parkFor == "":
		t.delay, t.interruptions = s.delay, 0
	case s.result == models.AttemptInterrupted:
		blamed = task.Interruptions >= suspectInterruptions
		t.interruptions++
	}
	switch {
	case !blamed:
	case s.permanent || task.RetryCount >= task.MaxRetries:
		t.status, t.outcome = models.FinishedButError, models.Failed
	default:
		t.status, t.delay = models.Error, Backoff(worker.Retry{Delay: time.Duration(task.RetryDelayMS) * time.Millisecond}, task.RetryCount)
		t.retryCount++
	}
	return t
}

// Backoff is the wait before a retry that follows so many others.
func Backoff(retry worker.Retry, earlier int) time.Duration {
	if retry.Delay > 0 {
		return retry.Delay
	}
	return min(time.Second<<min(earlier, 20), maxBackoff)
}

// recordEarlyEnd records a setback of the attempt with that token. It returns worker.ErrStale if the attempt is over already.
func (tx *Tx) recordEarlyEnd(ctx context.Context, taskID, token string, s earlyEnd) (*models.Task, transition, error) {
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
	t := s.decide(task)
	var by runDelta
	by.count(t.status, t.outcome)
	tx.addToRun(task.RunID, by)
	if err = tx.endAttempt(ctx, task, t); err == nil && s.parkFor != "" && t.status == models.Ready {
		err = tx.park(ctx, taskID, s.parkFor)
	}
	return task, t, err
}

// endEarly records the setback of one of this runner's attempts, trying for as long as a lease. If that is not
// enough, the lease runs out and an expirer records an interruption instead.
func (r *runner) endEarly(a *attempt, s earlyEnd, abandoned bool) {
	ctx, cancel := context.WithTimeout(connect.WithShare(r.untilStopped, connect.Attempts), r.Lease)
	defer cancel()
	s.log = a.logLines.text()
	for warned := false; ctx.Err() == nil; _ = timing.Sleep(ctx, outageRetryDelay) {
		if abandoned && r.endSession(ctx, a.task.Token) != nil {
			continue
		}
		var t transition
		err := r.InTx(ctx, func(ctx context.Context, tx *Tx) (err error) {
			if err = tx.bindToLease(ctx, a.task.Token); err == nil {
				_, t, err = tx.recordEarlyEnd(ctx, a.task.ID, a.task.Token, s)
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
		if _, broken := errors.AsType[brokenError](err); broken && s.result == models.AttemptFailed && !s.permanent && !abandoned {
			s.result = models.AttemptInterrupted // PostgreSQL is away, which is the likely cause of the failure too
		}
		if !warned {
			warned = true
			r.Log.WarnContext(ctx, "cannot record the end of an attempt; still trying", "task", a.task.ID, "error", err)
		}
	}
}

func (r *runner) endEarlyWithoutSlot(a *attempt, s earlyEnd) {
	_ = r.withQuerySlot(r.untilStopped, func() error { r.endEarly(a, s, false); return nil }) // or else its lease runs out
}
