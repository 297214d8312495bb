package pipeline

import (
	"context"
	"strings"
)

// reconcile has a feed read again whatever has changed in its table without the log, or stops the feed.
func (w *follower) reconcile(ctx context.Context, f *feed, now *Storage) error {
	if now == nil || f.Stopped != "" {
		return nil
	}
	stale, unread := f.drift(now)
	if stale != "" {
		return w.recopy(ctx, f, stale)
	}
	if unread.Partial() {
		f.Copying, f.After, f.Parts, f.Labels = true, nil, unread.Parts, unread.Labels
		w.unsaved, w.again = true, true
	}
	if f.Storage == nil || !f.Storage.same(now) || len(f.Seen) > 0 {
		w.unsaved = true
		f.keepStorage(now)
	}
	return nil
}

// recopy schedules a new copy that replaces a feed's rows. It stops the feed instead if the spec does not allow that, or if
// other tables would be affected.
func (w *follower) recopy(ctx context.Context, f *feed, reason string) error {
	if f.Mark == nil {
		return w.stopFeed(ctx, f, reason+", and the mode incremental copies no table by itself")
	}
	if err := w.flush(ctx); err != nil || f.Stopped != "" {
		return err
	}
	table, err := w.target.inspect(ctx, f.to)
	if err != nil {
		return err
	}
	obstacle, err := w.obstacleToEmptying(ctx, f, table, nil)
	if err != nil {
		return err
	}
	if obstacle == "" && table != nil && !f.keeps() && len(table.referrers) > 0 {
		obstacle = "a foreign key of " + strings.Join(table.referrers, ", ") + " refers to its rows in the target: resync those tables with it"
	}
	if obstacle != "" {
		return w.stopFeed(ctx, f, reason+", and "+obstacle)
	}
	if err := w.target.begin(ctx); err != nil {
		return err
	}
	w.task.Log().WarnContext(ctx, f.String()+" is copied again: "+reason)
	f.Copying, f.Mark, f.After, f.Subset, f.Storage, f.Seen, f.changed = true, nil, nil, Subset{}, nil, nil, true
	f.Replacing, w.unsaved, w.again = true, true, true
	return w.target.dropRejected(ctx, f)
}

// beginReplacing deletes a feed's old rows in a transaction that stays open until its copy is done. Nobody has asked for this
// copy, so readers of the target must not find the table empty or half filled.
func (a *attempt) beginReplacing(ctx context.Context, f *feed) error {
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	if err := a.target.exec(ctx, `savepoint replacing`); err != nil {
		return err
	}
	f.Replacing, a.replacing, a.countersBefore = false, true, f.Counters
	return a.target.empty(ctx, f)
}

// endReplacing brings the old rows back if the feed has stopped before its copy was done.
func (a *attempt) endReplacing(ctx context.Context, f *feed) error {
	if a.replacing = false; f.Stopped == "" {
		return nil
	}
	f.Counters = a.countersBefore
	return a.target.exec(ctx, `rollback to replacing`)
}
