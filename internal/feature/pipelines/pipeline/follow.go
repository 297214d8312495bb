package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// idleInterval is how often a continuous run saves a position that has only moved past changes to other tables.
	idleInterval = time.Second
	// catalogCheckInterval is how often a continuous run checks the source's tables for changes that no row has shown.
	catalogCheckInterval = 10 * time.Second
)

// catalogCheck is the source's tables as they were before the position end. It may be compared with the feeds only once the
// log has been applied up to that position.
type catalogCheck struct {
	shapes map[*feed]*Shape
	// lost says why a table cannot be followed.
	lost  map[*feed]string
	end   Position
	taken time.Time
}

func (a *attempt) checkCatalog(ctx context.Context) (l *catalogCheck, err error) {
	l = &catalogCheck{shapes: map[*feed]*Shape{}, lost: map[*feed]string{}, taken: time.Now()}
	for _, f := range a.live() {
		if l.shapes[f], l.lost[f], err = a.describe(ctx, f); err != nil {
			return nil, err
		}
	}
	l.end, err = a.source.End(ctx)
	return l, wrap("the source", err)
}

// describe returns the current shape of a feed that has already begun. lost says why the feed cannot go on.
func (a *attempt) describe(ctx context.Context, f *feed) (shape *Shape, lost string, err error) {
	shape, err = a.source.Describe(ctx, f.from)
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return nil, "it has been dropped or renamed", nil
	case err != nil:
		return nil, "", wrap(f.String(), err)
	case shape.ID != f.Shape.ID:
		return shape, "another table has taken its name", nil
	case shape.Unfit == "" && (a.subscribed || f.Storage != nil):
		return shape, shape.Unsubscribed, nil
	}
	return shape, shape.Unfit, nil
}

// follower applies the log to the target. A new one is needed whenever the set of live feeds changes.
type follower struct {
	*attempt
	feeds   map[string]*feed
	mappers map[*feed]rowMapper
	// altered is when each feed's columns last changed.
	altered map[*feed]time.Time
	pending *catalogCheck
	checked time.Time
	// read is the position of the last Commit. within says that events have come since, and unsaved that some have since the savepoint.
	read            Position
	within, unsaved bool
	saved           time.Time
	// done says that the run is over, and again that there is something to copy or to unsubscribe from first.
	done, again bool
}

// follow applies the log, and reports whether the run is over. If it is not, there is something to copy or to unsubscribe from.
func (a *attempt) follow(ctx context.Context) (done bool, err error) {
	w := &follower{attempt: a, feeds: map[string]*feed{}, mappers: map[*feed]rowMapper{}, altered: map[*feed]time.Time{}, read: a.head.Position}
	for _, f := range a.live() {
		w.feeds[f.from] = f
	}
	if w.pending, err = a.checkCatalog(ctx); err != nil {
		return false, err
	}
	in, ended, subscription := newEventQueue(), make(chan error, 1), a.subscription()
	reading, stop := context.WithCancel(ctx)
	go func() {
		defer close(ended)
		ended <- a.source.Follow(reading, subscription, func(e Event) error { return in.put(reading, e) })
	}()
	defer func() {
		stop()
		for range ended { // until it has returned
		}
	}()
	tick := time.NewTicker(idleInterval / 4)
	defer tick.Stop()
	for events := []Event(nil); ; {
		events = in.take(events)
		if err := w.runOnce(ctx, events); err != nil || w.done || w.again && !w.within {
			return w.done, err
		}
		select {
		case <-in.filled:
		case <-tick.C:
		case err := <-ended:
			return false, wrap("the source's log", errors.Join(err, ctx.Err()))
		}
	}
}

// runOnce applies some events. It commits at the last Commit among them, or at an earlier one if the follower must stop there.
func (w *follower) runOnce(ctx context.Context, events []Event) error {
	last := len(events) - 1
	for last >= 0 && events[last].Kind != Commit {
		last--
	}
	if last < 0 && !w.within {
		if err := w.commitIfDue(ctx); err != nil || w.done || w.again {
			return err
		}
	}
	for i := range events {
		e := &events[i]
		if e.Kind != Commit {
			w.within = true
			if err := w.apply(ctx, e); err != nil {
				return err
			}
			continue
		}
		if w.read, w.within = max(w.read, e.Tx.Position), false; !e.Time.IsZero() {
			w.current = e.Time
		}
		if i == last || w.again || w.pending != nil && w.read >= w.pending.end {
			if err := w.commitIfDue(ctx); err != nil || w.done || w.again {
				return err
			}
		}
	}
	return nil
}

func (w *follower) apply(ctx context.Context, e *Event) error {
	f := w.feeds[e.Shape.Name]
	if f == nil || f.Stopped != "" {
		return nil
	}
	if e.Part != "" {
		f.notePart(e.Part, e.Tx)
	}
	if f.Mark != nil && f.Mark.Covers(e.Tx) {
		return nil
	}
	w.unsaved = true
	switch e.Kind { //nolint:exhaustive // the rest are rows
	case Break:
		return w.stopFeed(ctx, f, e.Reason)
	case Truncate:
		return w.truncate(ctx, f)
	}
	if w.mappers[f].shape != e.Shape {
		shape, broken, err := w.identify(ctx, f, e.Shape)
		if broken != "" {
			return w.stopFeed(ctx, f, broken)
		}
		if err == nil {
			err = w.alter(ctx, f, shape)
		}
		if err != nil || f.Stopped != "" {
			return err
		}
		w.mappers[f] = f.mapperOf(e.Shape)
	}
	if e.Kind == Alter {
		return nil
	}
	if e.Omitted != nil && e.Old != nil && f.keeps() {
		if err := w.move(ctx, w.mappers[f].row(f, remove, e.Old, nil, nil), w.mappers[f].row(f, remove, e.New, nil, nil)); err != nil {
			return err
		}
	}
	if w.batch.add(f, w.mappers[f], e); w.batch.full() {
		return w.flush(ctx)
	}
	return nil
}

// truncate leaves the emptying of a table to the next flush, so that the tables of one TRUNCATE are emptied together.
func (w *follower) truncate(ctx context.Context, f *feed) error {
	if len(w.batch.rows) > 0 {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	table, err := w.target.inspect(ctx, f.to)
	if err != nil {
		return err
	}
	obstacle, err := w.obstacleToEmptying(ctx, f, table, w.attempt.feeds)
	if err != nil {
		return err
	}
	if obstacle != "" {
		return w.stopFeed(ctx, f, "it has been truncated, and "+obstacle)
	}
	if f.Mark == nil { // from here on the target has all its rows, as after a copy
		f.Mark = &Mark{}
	}
	if f.changed = true; !slices.Contains(w.batch.emptied, f) {
		w.batch.emptied = append(w.batch.emptied, f)
	}
	return nil
}

// commitIfDue applies a pending catalog check, and commits the batch with the position. It is called only between two source
// transactions.
func (w *follower) commitIfDue(ctx context.Context) (err error) {
	reached := w.pending != nil && w.read >= w.pending.end
	if reached {
		if err := w.applyCheck(ctx, w.pending); err != nil {
			return err
		}
		w.pending, w.checked, w.current = nil, time.Now(), later(w.current, w.pending.taken)
	}
	if !w.unsaved && !reached && time.Since(w.saved) < idleInterval {
		return nil
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	if !w.unsaved && w.pending == nil {
		w.current = time.Now()
	}
	if w.unsaved || w.read > w.head.Position {
		w.head.Position = w.read
		err = w.commit(ctx)
	} else {
		err = w.reportSoon(ctx)
	}
	if err != nil {
		return err
	}
	w.source.Confirm(w.read)
	w.again = w.again || slices.ContainsFunc(w.attempt.feeds, func(f *feed) bool { return w.feeds[f.from] == f && (f.Copying || f.Stopped != "") })
	w.unsaved, w.saved, w.done = false, time.Now(), w.yielding || reached && !w.Continuous && !w.again
	if w.pending == nil && w.Continuous && time.Since(w.checked) >= catalogCheckInterval {
		w.pending, err = w.checkCatalog(ctx)
	}
	return err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
