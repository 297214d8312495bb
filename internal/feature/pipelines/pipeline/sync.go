package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/worker"
)

// attempt is one try at a run.
type attempt struct {
	*Service
	Args
	task   worker.Task
	source Source
	target *target

	head  head
	feeds []*feed
	batch batch
	// subscribed says that Subscribe has been called for the feeds.
	subscribed bool
	// replacing says that the target's open transaction is that of beginReplacing, and countersBefore are its feed's from then.
	replacing      bool
	countersBefore Counters
	// current is the time up to which the target has all of the source.
	current time.Time
	reporter
}

// Sync copies what is to be copied, and follows the log.
func (s *Service) Sync(ctx context.Context, task worker.Task, args Args) error {
	source, err := s.openSource(ctx, args.Route)
	if err != nil {
		return err
	}
	defer source.Close(ctx)
	// First of all, since the source's writes would go on failing if this run failed.
	if err := protect(ctx, source); err != nil {
		return err
	}
	for {
		a := &attempt{Service: s, Args: args, task: task, source: source}
		if err = a.sync(ctx); !errors.Is(err, ErrRolledBack) {
			return err
		}
		task.Log().InfoContext(ctx, err.Error())
	}
}

// sync begins at the savepoint. When it returns, the target discards whatever has not been committed.
func (a *attempt) sync(ctx context.Context) (err error) {
	if a.target, err = a.openTarget(ctx, a.Route); err != nil {
		return err
	}
	defer a.target.close(ctx)
	if err := a.prepare(ctx); err != nil {
		return err
	}
	for done := false; !done; {
		if err := a.subscribe(ctx); err != nil {
			return err
		}
		began := time.Now()
		if err := a.copy(ctx); errors.Is(err, ErrYielded) && (a.replacing || !a.target.inTransaction()) {
			a.task.Log().InfoContext(ctx, err.Error())
			continue // after the last range that it has loaded
		} else if err != nil {
			return err
		}
		if a.Route.Slot == "" {
			a.current = began
			break
		}
		if done, err = a.follow(ctx); err != nil {
			return err
		}
	}
	return a.finish(ctx)
}

func (a *attempt) subscription() Subscription {
	s := Subscription{From: a.head.Position, StartAt: a.Spec.StartAt, LogID: a.head.LogID}
	for _, f := range a.live() {
		shape := *f.Shape
		shape.Columns = slices.Clone(shape.Columns) // Follow reads them while columns are added
		s.Tables = append(s.Tables, Subscribed{&shape, cmp.Or(f.Mark, &Mark{}).Before, f.Copying})
	}
	if a.Resync != nil {
		s.StartAt = ""
	}
	return s
}

func (a *attempt) subscribe(ctx context.Context) error {
	if a.Route.Slot == "" {
		return nil
	}
	position, err := a.source.Subscribe(ctx, a.subscription())
	if a.subscribed = true; err != nil || position == a.head.Position {
		return wrap("the source", err)
	}
	a.head.Position = position
	return a.commit(ctx)
}

func (a *attempt) commit(ctx context.Context) error {
	if source, ok := a.source.(LogIdentifier); ok && a.head.Position != 0 {
		id, err := source.LogID(ctx, a.head.Position)
		if err != nil {
			return wrap("the source", err)
		}
		a.head.LogID = id
	}
	if err := a.target.commit(ctx, a.head, a.feeds); err != nil {
		return err
	}
	return a.reportSoon(ctx)
}
