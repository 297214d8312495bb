package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/platform/connect"
)

const maxFetchKeys = 500

// flush writes the batch, and commits nothing.
func (a *attempt) flush(ctx context.Context) error {
	var rows, wanted []*row
	for _, r := range a.batch.rows {
		if r.action == fetch {
			wanted = append(wanted, r)
		} else {
			rows = append(rows, r)
		}
	}
	emptied := a.batch.emptied
	if a.batch = (batch{}); rows == nil && wanted == nil && emptied == nil {
		return nil
	}
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	if err := a.target.empty(ctx, emptied...); err != nil {
		return err
	}
	missing, err := a.store(ctx, rows, math.MaxInt)
	for _, r := range missing {
		if !r.marksGone() {
			r.action, wanted = fetch, append(wanted, r)
		}
	}
	for _, alike := range groupByStatement(wanted) {
		for some := range slices.Chunk(alike, maxFetchKeys) {
			if err == nil {
				err = a.fetch(ctx, some)
			}
		}
	}
	return err
}

// move changes a row's key in the target, which keeps the values that the log omits. Fetching them is not enough: the source
// may delete the row first, and a target that keeps deleted rows would then lack them.
func (a *attempt) move(ctx context.Context, from, to row) error {
	if from.key == to.key {
		return nil
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	if err := a.target.begin(ctx); err != nil {
		return err
	}
	var was, is []string
	for _, place := range from.feed.key {
		was, is = append(was, connect.QuoteText(string(from.values[place]))), append(is, connect.QuoteText(string(to.values[place])))
	}
	_, err := a.target.try(ctx, func() error { // one that is refused is left to the fetch
		_, err := a.target.Exec(ctx, fmt.Sprintf(`delete from %s where (%s) = (%s); update %[1]s set (%[2]s) = row(%[3]s) where (%[2]s) = (%[4]s)`,
			a.target.name(from.feed.to), connect.QuoteNames(from.feed.keyNames()), strings.Join(is, ", "), strings.Join(was, ", ")))
		return err
	})
	return err
}

// fetch writes rows as the source has them now. One that it has no more is left to the event that says so or, in a target that
// keeps such rows, written with what the log had.
func (a *attempt) fetch(ctx context.Context, wanted []*row) error {
	f := wanted[0].feed
	fetcher, ok := a.source.(Fetcher)
	if !ok {
		return errors.New("the log has left out values of " + f.String())
	}
	keys, unfound := make([][]string, len(wanted)), map[string]*row{}
	for i, r := range wanted {
		for _, place := range f.key[:len(f.Shape.Key)] {
			keys[i] = append(keys[i], string(r.values[place]))
		}
		unfound[r.key] = r
	}
	var (
		rows []*row
		held int
	)
	store := func() error {
		_, err := a.store(ctx, rows, math.MaxInt)
		rows, held = nil, 0
		return err
	}
	err := fetcher.Fetch(ctx, Selection{Shape: f.Shape, Columns: f.copied}, keys, func(line []byte) error {
		r := &row{feed: f, action: upsert, values: append(fieldsOf(bytes.Clone(line)), f.added...)}
		r.key = f.keyOf(r.values)
		r.counted, rows = cmp.Or(unfound[r.key], r).counted, append(rows, r)
		delete(unfound, r.key)
		if held += len(line); held >= batchBytes {
			return store()
		}
		return nil
	})
	if err != nil {
		return a.stopIfChanged(ctx, f, err)
	}
	for _, r := range wanted {
		if unfound[r.key] != nil && f.keeps() {
			r.action, rows = upsert, append(rows, r)
		}
	}
	return store()
}
