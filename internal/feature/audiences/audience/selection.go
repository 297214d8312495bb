package audience

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/worker"
)

// selection is what one run found, with its snapshot read.
type selection struct {
	Selection
	snapshot Snapshot
}

// loadSelection returns an empty one for the id 0, which stands for the time before the first run.
func loadSelection(ctx context.Context, db bun.IDB, id int64) (*selection, error) {
	sel := &selection{Selection: Selection{ID: id}}
	if id == 0 {
		return sel, nil
	}
	if err := db.NewSelect().Model(&sel.Selection).WherePK().Scan(ctx); err != nil {
		return nil, fmt.Errorf("read the selection: %w", err)
	}
	return sel, json.Unmarshal(sel.Snapshot, &sel.snapshot)
}

// selections are those that have been read, by id.
type selections map[int64]*selection

func (s selections) get(ctx context.Context, db bun.IDB, id int64) (sel *selection, err error) {
	if s[id] == nil {
		if sel, err = loadSelection(ctx, db, id); err != nil {
			return nil, err
		}
		s[id] = sel
	}
	return s[id], nil
}

func (sel *selection) count(tx worker.Tx) {
	tx.Count("selected", sel.Selected)
	tx.Count("entered", sel.Entered)
	tx.Count("left", sel.Left)
}

// needsStayers reports whether the members who stay are part of the diff: a step is due for them, or their records are.
func (sel *selection) needsStayers(last *selection) bool {
	now, then := &sel.snapshot, &last.snapshot
	return now.hasEach() || len(now.addedSince(then, actions.Entered)) > 0 || now.readsRecords() && !then.readsRecords()
}
