package audience

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

const (
	// maxTurnDuration is how long a task delivers before it gives up its wait slot, so that other tasks and runs get a turn.
	maxTurnDuration = 20 * time.Second
	// windowEndMargin is the last part of a window in which no call starts, so that none arrives after the window.
	windowEndMargin = 2 * time.Second

	// maxUnansweredCalls is how many calls may fail in a row before the receiver counts as down. One time-out has the same effect.
	maxUnansweredCalls = 100
	// maxPauses is how many pauses in a row a receiver may ask for while the run delivers nothing. Then the task gives up on the step.
	maxPauses = 20
)

// Range is the arguments of an AUDIENCE_DELIVER task: the members from one key up to another, or to the end.
type Range struct {
	SelectionID int64  `json:"selection_id"`
	RunID       string `json:"run_id"`
	From        string `json:"from"`
	To          string `json:"to,omitempty"`
}

// progress is a delivery task's checkpoint.
type progress struct {
	Step int `json:"step"`
	stepProgress

	Failed int64  `json:"failed,omitempty"`
	Cause  string `json:"cause,omitempty"` // of the first failure
}

// stepProgress is the checkpoint within one step. A step goes through the range in rounds. Round n tries the deliveries that
// have failed at most n times, and Next is the key at which the round continues.
type stepProgress struct {
	Next  string `json:"next,omitempty"`
	Round int    `json:"round,omitempty"`
	// These count, since the receiver last answered, the failed calls, the times that it seemed down, and the pauses that it asked for.
	Unanswered int `json:"unanswered,omitempty"`
	Outages    int `json:"outages,omitempty"`
	Pauses     int `json:"pauses,omitempty"`
	// Delivered is the whole run's count at the last pause.
	Delivered int64 `json:"delivered,omitempty"`
}

// deliverer is one attempt at a delivery task.
type deliverer struct {
	*Service
	*selection
	Range
	progress
	task     worker.Task
	windDown engine.WindDown
	began    time.Time
	// windowEnd is the end of the window in which this attempt began, or zero if there is no window.
	windowEnd time.Time
	// panicked logs only the first stack, since an action may panic for every member.
	panicked sync.Once

	// The current step.
	step   resolvedStep
	action *action.Configured
	gate   *limit.Gate // nil without a limit
}

// Deliver handles an AUDIENCE_DELIVER task. It delivers the due steps for a range of members, one step after the other.
func (s *Service) Deliver(ctx context.Context, task worker.Task, keys Range) (err error) {
	c := &deliverer{Service: s, Range: keys, task: task, began: time.Now()}
	if c.selection, err = loadSelection(ctx, s.DB, keys.SelectionID); err != nil {
		return err
	}
	var opens time.Time
	if opens, c.windowEnd = c.snapshot.Window.Span(c.began); opens.After(c.began) {
		return worker.Snooze(opens.Sub(c.began))
	}
	if err := task.Resume(&c.progress); err != nil {
		return err
	}
	var release func()
	c.windDown, release = engine.WindDownOf(ctx, task)
	defer release()
	// The receiver is the audience, and not a step's server, so that audiences do not wait for each other.
	err = engine.WaitOn(ctx, "audience/"+c.snapshot.Name, func() (err error) {
		for err == nil && c.Step < len(c.snapshot.Steps) {
			err = c.deliverStep(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		if c.Failed > 0 {
			tx.Partial(fmt.Sprintf("%d failed, and the next run tries them again; the first: %s", c.Failed, c.Cause))
		}
		return nil
	})
}

// deliverStep delivers the current step, page by page. It returns nil once the checkpoint has moved to the next step.
func (c *deliverer) deliverStep(ctx context.Context) (err error) {
	step := c.Step
	c.step, c.gate = c.snapshot.Steps[step], nil
	if c.action, err = c.Actions.Configure(c.step.Spec, c.snapshot.Params.Values); err != nil {
		return fault.Unavailable.New("%s: %w", c.step.Label, err) // another worker may have the action
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	if c.action.Limit != "" {
		if c.gate, err = c.Limiter.Open(ctx, c.action.Limit); err != nil {
			return err
		}
		defer c.gate.Close(ctx)
	}
	for p := (&page{}); ; c.send(p) {
		var wait time.Duration
		if p, wait, err = c.advancePage(ctx, p); err != nil || c.Step != step {
			return err
		}
		if p == nil {
			return worker.Snooze(wait)
		}
	}
}

// advancePage records the results of the page that was sent and, in the same transaction, marks the next page as attempted.
// It returns no page if the step is done or has to wait.
func (c *deliverer) advancePage(ctx context.Context, sent *page) (next *page, wait time.Duration, err error) {
	err = engine.Record(c.windDown.Recording, c.task, &c.progress, func(ctx context.Context, tx worker.Tx) error {
		if err := lockAgainstDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		if err := c.recordPage(ctx, tx, sent); err != nil {
			return err
		}
		if sent.pause > 0 {
			if err := c.resetPausesOnProgress(ctx, tx); err != nil {
				return err
			}
		}
		var giveUpReason string
		if wait, giveUpReason = c.decideWait(sent); giveUpReason != "" {
			return c.giveUp(ctx, tx, giveUpReason)
		}
		if left := time.Until(c.windowEnd); !c.windowEnd.IsZero() && left < windowEndMargin {
			if round, err := c.nextRound(ctx, tx); err != nil || round != nil { // with nothing left to send, the step may end
				wait = max(wait, left, time.Millisecond)
				return err
			}
		}
		if wait > 0 || c.windDown.Starting.Err() != nil || time.Since(c.began) > maxTurnDuration {
			return nil //nolint:nilerr // what was sent is recorded first
		}
		if next, err = c.loadPage(ctx, tx, sent.served); err != nil || next != nil {
			return err
		}
		round, err := c.nextRound(ctx, tx)
		switch c.Next = ""; {
		case round == nil:
			c.nextStep()
		case *round > c.Round:
			c.Round, wait = *round, engine.Backoff(c.snapshot.retry(), *round-1)
		default: // deliveries of this round that were skipped without failing
			next, err = c.loadPage(ctx, tx, sent.served)
		}
		return err
	})
	if err == nil && next == nil { // a marked page must come back to be recorded, even after a cancel
		err = ctx.Err()
	}
	return next, wait, err
}

func (c *deliverer) nextStep() { c.Step, c.stepProgress = c.Step+1, stepProgress{} }

// resetPausesOnProgress resets the count of pauses if the run has delivered more meanwhile. The receiver then works, and other tasks got its calls.
func (c *deliverer) resetPausesOnProgress(ctx context.Context, tx worker.Tx) error {
	before := c.Delivered
	err := tx.NewRaw(`select coalesce((counters->>'delivered')::int8, 0) from sluice.run where id = (select run_id from sluice.task where id = ?)`,
		c.task.ID()).Scan(ctx, &c.Delivered)
	if c.Delivered > before {
		c.Pauses = 0
	}
	return err
}

// decideWait returns how long to wait after a page, or the reason to leave the step's other members to the next run.
// So a receiver that is down costs a few time-outs for each task, and not one for each member.
func (c *deliverer) decideWait(p *page) (wait time.Duration, giveUpReason string) {
	if p.answered > 0 {
		c.Unanswered, c.Outages, c.Pauses = 0, 0, 0
	} else {
		c.Unanswered += p.unanswered
	}
	switch retry := c.snapshot.retry(); {
	case p.stepFault != "":
		return 0, p.stepFault
	case p.pause > 0:
		if c.Pauses++; c.Pauses > maxPauses {
			return 0, "the receiver keeps asking for a pause: " + p.lastFailure
		}
		return p.pause, ""
	case p.answered == 0 && p.unanswered > 0 && (p.timedOut || c.Unanswered >= maxUnansweredCalls || c.Outages > 0):
		if c.Outages++; c.Outages > retry.Max {
			return 0, "the receiver seems to be down: " + p.lastFailure
		}
		return engine.Backoff(retry, c.Outages-1), ""
	default:
		return p.limited, ""
	}
}
