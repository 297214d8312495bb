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
	// A task gives its wait slot up this often, so that the run's other tasks, and other runs, get their turn.
	turn = 20 * time.Second
	// No call starts this close to the window's end, so that none arrives after it.
	lastCall = 2 * time.Second

	// So many failed calls in a row count as a time-out does: as a sign that the receiver is down.
	maxUnanswered = 100
	// So many pauses in a row, while the run delivers nothing, are no longer a receiver's way to pace its callers.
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

// stepProgress is how far one step has come. It goes through the range in rounds, each over the deliveries that have
// failed no more often than its number.
type stepProgress struct {
	Next  string `json:"next,omitempty"`
	Round int    `json:"round,omitempty"`
	// Since the receiver last answered: the calls that failed, the times that it seemed down, and the pauses that it asked for.
	Unanswered int `json:"unanswered,omitempty"`
	Outages    int `json:"outages,omitempty"`
	Pauses     int `json:"pauses,omitempty"`
	// Delivered is the whole run's count at the last pause.
	Delivered int64 `json:"delivered,omitempty"`
}

// courier is one attempt at a delivery task.
type courier struct {
	*Service
	*selection
	Range
	progress
	task  worker.Task
	until engine.WindDown
	began time.Time
	// closes is when the window does that this attempt began in, or zero.
	closes time.Time
	// One stack is enough, of an action that panics for every member.
	panicked sync.Once

	// The step in hand.
	step   resolvedStep
	action *action.Configured
	gate   *limit.Gate // nil without a limit
}

// Deliver does the steps that are due for a range of members, one step after the other.
func (s *Service) Deliver(ctx context.Context, task worker.Task, keys Range) (err error) {
	c := &courier{Service: s, Range: keys, task: task, began: time.Now()}
	if c.selection, err = loadSelection(ctx, s.Engine.DB, keys.SelectionID); err != nil {
		return err
	}
	var opens time.Time
	if opens, c.closes = c.snapshot.Window.Span(c.began); opens.After(c.began) {
		return worker.Snooze(opens.Sub(c.began))
	}
	if err := task.Resume(&c.progress); err != nil {
		return err
	}
	var release func()
	c.until, release = engine.WindDownOf(ctx, task)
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

// deliverStep returns nil once it has moved on to the next step.
func (c *courier) deliverStep(ctx context.Context) (err error) {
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
		if p, wait, err = c.turnPage(ctx, p); err != nil || c.Step != step {
			return err
		}
		if p == nil {
			return worker.Snooze(wait)
		}
	}
}

// turnPage records what a page's calls came to and, in the same transaction, that the next is about to be sent. It
// returns no page where the step is done, or has to wait.
func (c *courier) turnPage(ctx context.Context, sent *page) (next *page, wait time.Duration, err error) {
	err = engine.Record(c.until.Recording, c.task, &c.progress, func(ctx context.Context, tx worker.Tx) error {
		if err := holdOffDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		if err := c.record(ctx, tx, sent); err != nil {
			return err
		}
		if sent.pause > 0 {
			if err := c.excusePauses(ctx, tx); err != nil {
				return err
			}
		}
		var hopeless string
		if wait, hopeless = c.weigh(sent); hopeless != "" {
			return c.giveUp(ctx, tx, hopeless)
		}
		if left := time.Until(c.closes); !c.closes.IsZero() && left < lastCall {
			if round, err := c.nextRound(ctx, tx); err != nil || round != nil { // with nothing left to send, the step may end
				wait = max(wait, left, time.Millisecond)
				return err
			}
		}
		if wait > 0 || c.until.Starting.Err() != nil || time.Since(c.began) > turn {
			return nil //nolint:nilerr // what was sent is recorded first
		}
		if next, err = c.load(ctx, tx, sent.served); err != nil || next != nil {
			return err
		}
		round, err := c.nextRound(ctx, tx)
		switch c.Next = ""; {
		case round == nil:
			c.nextStep()
		case *round > c.Round:
			c.Round, wait = *round, engine.Backoff(c.snapshot.retry(), *round-1)
		default: // those that were put off through no fault of their own
			next, err = c.load(ctx, tx, sent.served)
		}
		return err
	})
	if err == nil && next == nil { // a page that has been marked comes back here, whether or not it is sent
		err = ctx.Err()
	}
	return next, wait, err
}

func (c *courier) nextStep() { c.Step, c.stepProgress = c.Step+1, stepProgress{} }

// excusePauses forgets the pauses so far if the run has moved on meanwhile: other tasks got the calls that the receiver takes.
func (c *courier) excusePauses(ctx context.Context, tx worker.Tx) error {
	before := c.Delivered
	err := tx.NewRaw(`select coalesce((counters->>'delivered')::int8, 0) from sluice.run where id = (select run_id from sluice.task where id = ?)`,
		c.task.ID()).Scan(ctx, &c.Delivered)
	if c.Delivered > before {
		c.Pauses = 0
	}
	return err
}

// weigh says from a page's calls how long to wait, or why the step's other members are not worth calling in this run.
// A receiver that is down thus costs a few time-outs for each task, and not one for each member.
func (c *courier) weigh(p *page) (wait time.Duration, hopeless string) {
	if p.answered > 0 {
		c.Unanswered, c.Outages, c.Pauses = 0, 0, 0
	} else {
		c.Unanswered += p.unanswered
	}
	switch retry := c.snapshot.retry(); {
	case p.broken != "":
		return 0, p.broken
	case p.pause > 0:
		if c.Pauses++; c.Pauses > maxPauses {
			return 0, "the receiver keeps asking for a pause: " + p.lastFailure
		}
		return p.pause, ""
	case p.answered == 0 && p.unanswered > 0 && (p.timedOut || c.Unanswered >= maxUnanswered || c.Outages > 0):
		if c.Outages++; c.Outages > retry.Max {
			return 0, "the receiver seems to be down: " + p.lastFailure
		}
		return engine.Backoff(retry, c.Outages-1), ""
	default:
		return p.limited, ""
	}
}
