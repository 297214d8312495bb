package pipeline

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"
)

const (
	rangeRows  = 50_000
	rangeBytes = 4 << 20
)

// keyRange is some rows of a snapshot, as lines for COPY.
type keyRange struct {
	lines []byte
	rows  int
	// last is where the last line begins.
	last int
}

// copy reads all tables and queries that need copying, in one snapshot.
func (a *attempt) copy(ctx context.Context) error {
	var whole, ranged []*feed
	for _, f := range a.feeds {
		if f.live() && f.Copying {
			ranged = append(ranged, f)
		} else if !f.logged() && a.head.Copied != a.task.ID() {
			whole = append(whole, f)
		}
	}
	if whole == nil && ranged == nil {
		return nil
	}
	var tables []*Shape
	for _, f := range slices.Concat(ranged, whole) {
		if f.from != "" {
			tables = append(tables, f.Shape)
		}
	}
	if err := a.noteStorage(ctx, ranged); err != nil {
		return err
	}
	snapshot, err := a.source.Snapshot(ctx, tables, ranged != nil)
	if err != nil {
		return wrap("the source", err)
	}
	defer snapshot.Close(ctx)
	for _, f := range ranged {
		if err := a.copyRanges(ctx, snapshot, f); err != nil {
			return wrap(f.String(), err)
		}
	}
	// These take one transaction, so that readers see the last copy or this one, and a retry appends nothing twice.
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	if err := a.target.empty(ctx, whole...); err != nil {
		return err
	}
	for _, f := range whole {
		f.changed = true
		if err := a.read(ctx, snapshot, f, Subset{}, func(context.Context, keyRange) error { return nil }); err != nil {
			return wrap(f.String(), err)
		}
	}
	a.head.Copied = a.task.ID()
	return a.commit(ctx)
}

// noteStorage reads the Storage of the feeds that begin a copy. It runs before the snapshot, so that a change between the
// two is detected later, and is not assumed to be in the copy.
func (a *attempt) noteStorage(ctx context.Context, feeds []*feed) error {
	for _, f := range feeds {
		if f.Mark != nil || f.Partial() || !f.Shape.numbered() {
			continue
		}
		now, _, err := a.describe(ctx, f)
		if err != nil {
			return err
		}
		if now != nil {
			f.Storage, f.Seen = now.Storage, nil
		}
	}
	return nil
}

// checkSnapshot looks at a feed's table once the snapshot holds it, and stops the feed if the table cannot be copied.
func (a *attempt) checkSnapshot(ctx context.Context, mark Mark, f *feed) error {
	now, lost, err := a.describe(ctx, f)
	switch {
	case err != nil:
		return err
	case lost != "":
		a.stop(ctx, f, lost)
		return nil
	case f.Mark == nil && !f.Partial():
		// A column that has come since it was described would have values that neither the copy nor the log brings.
		if added, broken := f.compare(now); len(added) > 0 || broken != "" || f.exposes(now) {
			return errAltered
		}
		f.Mark = &mark
	case f.exposes(now):
		a.stop(ctx, f, "an excluded column has been dropped or renamed while the table was being copied")
	}
	if now.Storage != nil {
		for id := range now.Storage.Parts {
			f.notePart(id, Transaction{Position: mark.Before, ID: mark.Horizon})
		}
	}
	return nil
}

func (a *attempt) copyRanges(ctx context.Context, snapshot Snapshot, f *feed) error {
	if err := a.checkSnapshot(ctx, snapshot.Mark(), f); err != nil {
		return err
	}
	if f.Copying && f.Replacing {
		if err := a.beginReplacing(ctx, f); err != nil {
			return err
		}
	}
	for f.Copying {
		// A feed that has had no copy takes a new partition whole. Of other rows it only updates those that it has.
		subset, rest := f.Subset, Subset{}
		if f.Mark == nil && len(f.Parts) > 0 {
			subset, rest = Subset{Parts: f.Parts}, Subset{Having: f.Having, Labels: f.Labels}
		}
		err := a.read(ctx, snapshot, f, subset, func(ctx context.Context, r keyRange) error {
			last := fieldsOf(r.lines[r.last:])
			f.After = nil
			for _, place := range f.key[:len(f.Shape.Key)] {
				f.After = append(f.After, string(last[place]))
			}
			if a.replacing {
				return nil
			}
			return a.commit(ctx)
		})
		if err != nil {
			if err := a.stopIfChanged(ctx, f, err); err != nil {
				return err
			}
			break
		}
		f.Copying, f.After, f.Subset, f.changed = rest.Partial(), nil, rest, true
		a.task.Log().InfoContext(ctx, "copied "+f.String())
	}
	if a.replacing {
		if err := a.endReplacing(ctx, f); err != nil {
			return err
		}
	}
	return a.commit(ctx)
}

// read reads a feed from a snapshot. It loads one key range while it reads the next, and calls loaded after each.
func (a *attempt) read(ctx context.Context, snapshot Snapshot, f *feed, subset Subset, loaded func(context.Context, keyRange) error) error {
	var suffix []byte
	for _, value := range f.added {
		suffix = AppendField(append(suffix, '\t'), value)
	}
	ranges, spare, after := make(chan keyRange), make(chan []byte, 2), f.After
	spare <- nil
	both, reading := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(ranges)
		var r keyRange
		send := func() error {
			select {
			case ranges <- r:
				r = keyRange{lines: <-spare}
				return nil
			case <-reading.Done():
				return reading.Err()
			}
		}
		err := snapshot.Read(reading, Selection{f.Shape, f.copied, subset}, f.logged(), after, func(line []byte) error {
			r.last, r.rows = len(r.lines), r.rows+1
			if r.lines = append(append(append(r.lines, line[:len(line)-1]...), suffix...), '\n'); r.rows < rangeRows && len(r.lines) < rangeBytes {
				return nil
			}
			return send()
		})
		if err == nil && r.rows > 0 {
			err = send()
		}
		return err
	})
	both.Go(func() error {
		plain := len(f.rejected) == 0 && !f.Partial() && !slices.ContainsFunc(f.columns, func(c targetColumn) bool { return c.limit > 0 })
		for r := range ranges { // under ctx, so that a failed read does not cut the target's connection
			if err := a.load(ctx, f, r, &plain); err != nil {
				return err
			}
			if err := loaded(ctx, r); err != nil {
				return err
			}
			spare <- r.lines[:0]
		}
		return nil
	})
	return both.Wait()
}

// load tries COPY while plain is set, which is until it meets rows that are there already.
func (a *attempt) load(ctx context.Context, f *feed, r keyRange, plain *bool) error {
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	c, counted := &f.Counters, &f.Counters.Inserted
	if f.Partial() {
		counted = &c.Updated
	}
	c.Read, *counted, c.Bytes, f.changed = c.Read+int64(r.rows), *counted+int64(r.rows), c.Bytes+int64(len(r.lines)), true
	if *plain {
		refusal, err := a.target.copyIn(ctx, f, r.lines)
		if err != nil || refusal == nil {
			return err
		}
		*plain = refusal.Code != pgerrcode.UniqueViolation
	}
	rows, action := make([]*row, 0, r.rows), insert
	if f.upserts() {
		action = upsert
	}
	for line := range bytes.Lines(r.lines) {
		values := fieldsOf(line)
		r := &row{feed: f, action: action, key: f.keyOf(values), values: values, counted: counted}
		if f.logged() && f.Mark == nil && len(f.Parts) == 0 && !f.rejected[r.key] { // see copyRanges
			r.action = patch
		}
		rows = append(rows, r)
	}
	missing, err := a.store(ctx, rows, a.MaxRejected)
	*counted -= int64(len(missing))
	return err
}
