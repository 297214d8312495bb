package audience

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// maxPageDuration is how long a page starts new calls, so that its results are recorded soon.
const maxPageDuration = time.Second

// batch is one call of an action, for one or more deliveries.
type batch struct {
	actions.Batch
	items []*item

	called      bool
	at          time.Time
	err         error // of the call or, if there was none, of the limit
	timedOut    bool
	interrupted bool
}

// failure returns the call's error, or else the first error of its deliveries.
func (b *batch) failure() error {
	err := b.err
	for _, it := range b.items {
		err = cmp.Or(err, it.Err)
	}
	if err != nil && b.timedOut {
		return context.DeadlineExceeded // whatever the action made of it
	}
	return err
}

// send makes a page's calls, several at once, until they are done, the page's time is up, or something says to stop.
// It waits for the calls that have started.
func (c *deliverer) send(p *page) {
	c.addMissingFields(p.items)
	for items := range slices.Chunk(p.items, c.action.Batch) {
		b := &batch{items: items, Batch: actions.Batch{
			Audience: c.snapshot.Name, Dataset: c.snapshot.Dataset.Name, Event: c.step.Event, Ext: c.step.Ext, Size: c.action.Batch,
		}}
		for _, it := range items {
			b.Deliveries = append(b.Deliveries, &it.Delivery)
		}
		p.batches = append(p.batches, b)
	}
	// A worker that was frozen for a lease may have been overtaken by the member's next move, and must start no call.
	fresh := p.marked.Add(c.Lease / 2)
	if last := c.windowEnd.Add(-windowEndMargin); !c.windowEnd.IsZero() && last.Before(fresh) {
		fresh = last
	}
	admitting, stop := context.WithDeadline(c.windDown.Starting, fresh)
	defer stop()
	var (
		callers sync.WaitGroup
		taken   atomic.Int64
		began   = time.Now()
	)
	for range min(c.action.Concurrency, len(p.batches)) {
		callers.Go(func() {
			for next := int(taken.Add(1)) - 1; next < len(p.batches) && time.Since(began) < maxPageDuration; next = int(taken.Add(1)) - 1 {
				if !c.call(c.windDown.Calling, admitting, p.batches[next]) {
					stop()
					return
				}
			}
		})
	}
	callers.Wait()
}

// call makes one call, if the limit admits it before the context admitting ends. It reports whether the page may continue.
func (c *deliverer) call(ctx, admitting context.Context, b *batch) bool {
	timeout := c.action.Timeout.Value()
	deadline := time.Now().Add(timeout)
	var slot *limit.Slot
	if c.gate != nil {
		var err error
		if slot, err = c.gate.Acquire(admitting, timeout); err != nil {
			if admitting.Err() == nil {
				b.err = err
			}
			return false
		}
	}
	// A slot that was acquired is used even if the page has stopped meanwhile, which happens when it was the limit's last slot.
	// The clock is checked too, because after a freeze the context's timer may not have fired yet.
	if fresh, _ := admitting.Deadline(); time.Now().After(fresh) || c.windDown.Starting.Err() != nil || slot == nil && admitting.Err() != nil {
		if slot != nil {
			slot.Return(ctx)
		}
		return false
	}
	if slot != nil {
		defer slot.Release(ctx)
		deadline = slot.Deadline
	}
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	b.called, b.at = true, time.Now()
	c.runAction(ctx, b, func() error { return c.action.Call(bounded, &b.Batch) })
	b.interrupted = ctx.Err() != nil
	b.timedOut = bounded.Err() != nil && !b.interrupted
	if c.Called != nil {
		c.Called(c.step.Action, time.Since(b.at), b.failure())
	}
	goOn := true
	for _, it := range b.items {
		err := cmp.Or(b.err, it.Err)
		if pause, asked := errors.AsType[*worker.SnoozeError](err); asked && c.gate != nil {
			c.gate.Pause(ctx, pause.Delay)
			return false
		} else if asked || isStepFault(err) {
			goOn = false
		}
	}
	return goOn
}

// isStepFault reports whether an error comes from the step itself, such as a missing secret, and so would fail every member.
func isStepFault(err error) bool { return !fault.Transient(err) }

// addMissingFields adds NULL for each field that the step names, but that the dataset gained after the record was frozen.
// Such a delivery would otherwise fail in every run.
func (c *deliverer) addMissingFields(items []*item) {
	named := slices.DeleteFunc(c.action.NamesIn("record"), func(name string) bool { return !slices.Contains(c.snapshot.Recorded, name) })
	for _, it := range items {
		var record map[string]json.RawMessage
		if len(named) == 0 || it.recordID == c.ID || json.Unmarshal(it.Record, &record) != nil {
			continue
		}
		for _, name := range named {
			if record[name] == nil {
				record[name] = json.RawMessage(`null`)
			}
		}
		it.Record, _ = json.Marshal(record) // it was JSON
	}
}

var errExited = errors.New("the action's goroutine exited")

// runAction runs an action's own code, and sets the batch's error. A panic and runtime.Goexit count as errors.
func (c *deliverer) runAction(ctx context.Context, b *batch, fn func() error) {
	defer func() {
		if value := recover(); value != nil {
			b.err = fmt.Errorf("panic: %v", value)
			c.panicked.Do(func() {
				c.task.Log().ErrorContext(ctx, fmt.Sprintf("%s: %s\n\n%s", c.step.Label, b.err, debug.Stack()))
			})
		}
	}()
	b.err = errExited
	b.err = fn()
}

// commit runs a batch's Commit in a savepoint, so that a failure affects only that batch and leaves nothing behind.
func (c *deliverer) commit(ctx context.Context, tx worker.Tx, b *batch) error {
	if _, err := tx.ExecContext(ctx, `savepoint batch`); err != nil {
		return err
	}
	own := &batchTx{Tx: tx}
	if c.runAction(ctx, b, func() error { return errors.Join(b.Commit(ctx, own), own.refusal) }); b.err == nil {
		_, b.err = tx.ExecContext(ctx, `release batch`) // which fails where the action has dropped a statement's error
	}
	if b.err != nil {
		_, err := tx.ExecContext(ctx, `rollback to batch; release batch`)
		return err
	}
	for _, effect := range own.effects {
		effect()
	}
	return nil
}

// batchTx defers the effects that a savepoint cannot undo, until the batch has succeeded.
type batchTx struct {
	worker.Tx
	effects []func()
	refusal error
}

func (tx *batchTx) Spawn(requests ...worker.Request) {
	requests = slices.Clone(requests)
	tx.effects = append(tx.effects, func() { tx.Tx.Spawn(requests...) })
}

func (tx *batchTx) Count(name string, n int64) {
	tx.effects = append(tx.effects, func() { tx.Tx.Count(name, n) })
}

func (tx *batchTx) Fail(reason string)    { tx.refusal = worker.Permanent(errors.New(reason)) }
func (tx *batchTx) Partial(reason string) { tx.Fail(reason) }
