package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
)

var errAltered = errors.New("its columns have changed while it was being described")

// applyCheck applies the changes to the source's tables that a catalog check has found, and that no row has shown.
func (w *follower) applyCheck(ctx context.Context, l *catalogCheck) error {
	for _, f := range w.live() {
		var err error
		switch shape := l.shapes[f]; {
		case l.lost[f] != "":
			err = w.stopFeed(ctx, f, l.lost[f])
		case !w.altered[f].Before(l.taken): // the log has brought a later shape, so the catalog must be checked again
			w.again = true
		default:
			if err = w.alter(ctx, f, shape); err == nil {
				err = w.reconcile(ctx, f, shape.Storage)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stopFeed writes the changes that a feed has received, and then stops the feed.
func (w *follower) stopFeed(ctx context.Context, f *feed, reason string) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	w.unsaved, w.again = true, true
	w.stop(ctx, f, reason)
	return nil
}

func (a *attempt) stop(ctx context.Context, f *feed, reason string) {
	f.stop(reason)
	a.task.Log().WarnContext(ctx, f.String()+" has stopped: "+reason)
}

// alter applies a later shape of the source table to a feed, or stops the feed if that is not possible.
func (w *follower) alter(ctx context.Context, f *feed, shape *Shape) error {
	added, broken := f.compare(shape)
	if broken != "" {
		return w.stopFeed(ctx, f, broken)
	}
	if f.followRenames(shape) {
		w.unsaved, w.altered[f] = true, time.Now()
		delete(w.mappers, f)
	}
	if len(added) == 0 && !slices.ContainsFunc(f.Shape.Columns, func(c Column) bool { return !c.Unlogged && shape.Index(c.Name) < 0 }) {
		return nil
	}
	if err := w.flush(ctx); err != nil || f.Stopped != "" {
		return err
	}
	if err := w.target.begin(ctx); err != nil {
		return err
	}
	w.unsaved, w.altered[f] = true, time.Now()
	delete(w.mappers, f)
	columns, names := f.Shape.Columns, f.Names
	if err := w.target.exec(ctx, `savepoint altering`); err != nil {
		return err
	}
	err := w.addColumns(ctx, f, added)
	if err == nil {
		f.arrange(shape)
		err = w.target.shapeTable(ctx, f, ownerComment(w.Name), false)
	}
	if err == nil || fault.Transient(err) {
		return err
	}
	f.Shape.Columns, f.Names = columns, names
	return errors.Join(w.target.exec(ctx, `rollback to altering`), w.stopFeed(ctx, f, "a column was added, and "+err.Error()))
}

func (w *follower) addColumns(ctx context.Context, f *feed, added []Column) error {
	table, err := w.target.inspect(ctx, f.to)
	if err != nil || table == nil {
		return errors.Join(err, errors.New("the target has lost the table")) // the next attempt makes it anew
	}
	for _, c := range added {
		if err := f.addColumn(c); err != nil {
			return err
		}
		name := &f.Names[len(f.Names)-1]
		if _, there := table.column(*name); *name != "" && !there && !f.spec.appliesDDL() {
			*name = ""
			w.task.Log().WarnContext(ctx, "the new column "+c.Name+" of "+f.String()+" is left out, since applyDDL is off")
		} else if *name != "" {
			w.task.Log().InfoContext(ctx, "added the column "+c.Name+" of "+f.String())
		}
		// The log does not have the values that a default gave the rows, so those are read again.
		if *name != "" {
			f.Copying, f.After, f.Having, w.again = true, nil, append(f.Having, c.Name), true
		}
	}
	return nil
}

// stopIfChanged stops a feed whose read has failed because its table has changed. It returns any other error.
func (a *attempt) stopIfChanged(ctx context.Context, f *feed, failure error) error {
	if fault.Transient(failure) {
		return failure
	}
	shape, broken, err := a.describe(ctx, f)
	if err == nil && broken == "" {
		_, broken = f.compare(shape)
	}
	if broken == "" {
		return failure
	}
	a.stop(ctx, f, broken)
	return nil
}

func (a *attempt) live() []*feed {
	return slices.DeleteFunc(slices.Clone(a.feeds), func(f *feed) bool { return !f.live() })
}
