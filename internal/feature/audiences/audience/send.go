package audience

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/limit"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// No call of a page is taken up later than this, so its results are soon recorded.
const pageTime = time.Second

// batch is one call.
type batch struct {
	actions.Batch
	items []*item

	called      bool
	at          time.Time
	err         error // of the call or, if there was none, of the limit
	timedOut    bool
	interrupted bool
}

// failure is the call's error, or else the first of its members'.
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
func (c *courier) send(p *page) {
	c.fillIn(p.items)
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
	fresh := p.marked.Add(c.Engine.Lease / 2)
	if last := c.closes.Add(-lastCall); !c.closes.IsZero() && last.Before(fresh) {
		fresh = last
	}
	admitting, stop := context.WithDeadline(c.until.Starting, fresh)
	defer stop()
	var (
		callers sync.WaitGroup
		taken   atomic.Int64
		began   = time.Now()
	)
	for range min(c.action.Concurrency, len(p.batches)) {
		callers.Go(func() {
			for next := int(taken.Add(1)) - 1; next < len(p.batches) && time.Since(began) < pageTime; next = int(taken.Add(1)) - 1 {
				if !c.call(c.until.Calling, admitting, p.batches[next]) {
					stop()
					return
				}
			}
		})
	}
	callers.Wait()
}

// call makes one, if the limit admits it before admitting ends. It reports whether the page may go on.
func (c *courier) call(ctx, admitting context.Context, b *batch) bool {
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
	// A slot is used even if the page has stopped meanwhile, as it does when that was the limit's last. The clock is
	// asked too, since after a freeze the context's timer may not have fired yet.
	if fresh, _ := admitting.Deadline(); time.Now().After(fresh) || c.until.Starting.Err() != nil || slot == nil && admitting.Err() != nil {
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
	c.guard(ctx, b, func() error { return c.action.Call(bounded, &b.Batch) })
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
		} else if asked || broken(err) {
			goOn = false
		}
	}
	return goOn
}

// broken reports whether an error is a fault of the step itself, such as a missing secret, and so every member's.
func broken(err error) bool { return !fault.Transient(err) }

// fillIn gives NULL for each field that the step names, and that the dataset got only after a record was frozen.
// That delivery would otherwise fail in every run.
func (c *courier) fillIn(items []*item) {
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
