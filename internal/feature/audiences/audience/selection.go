package audience

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// selection is a Selection with its snapshot decoded.
type selection struct {
	Selection
	snapshot Snapshot
}

// loadSelection reads a selection. The id 0 stands for the time before the first run, and gives an empty selection.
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

// selections caches selections by id.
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

// needsStayers reports whether the diff must list the members who stay, because a step is due for them or their records are needed.
func (sel *selection) needsStayers(last *selection) bool {
	now, then := &sel.snapshot, &last.snapshot
	return now.hasEach() || len(now.addedSince(then, actions.Entered)) > 0 || now.readsRecords() && !then.readsRecords()
}

// deleteLock is the key of an advisory lock. A row lock would not do: new shared lockers overtake a waiting delete, which
// would then wait for the end of a busy run.
const deleteLock = `('sluice.audience'::regclass::oid::int4, ?::int4)`

// lockAgainstDelete keeps an audience from being deleted until the transaction ends.
func lockAgainstDelete(ctx context.Context, tx bun.IDB, id int32) error {
	_, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock_shared`+deleteLock, id)
	return err
}

// lockForDelete waits for an audience's transactions, and lets no other begin until this one ends.
func lockForDelete(ctx context.Context, tx bun.IDB, id int32) error {
	_, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock`+deleteLock, id)
	return err
}

// lockAudience locks against a delete, and locks the audience's row with the given strength.
func lockAudience(ctx context.Context, tx bun.IDB, id int32, strength string) (*Audience, error) {
	audience, err := &Audience{ID: id}, lockAgainstDelete(ctx, tx, id)
	if err == nil {
		err = tx.NewSelect().Model(audience).WherePK().For(strength).Scan(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the audience: %w", err)
	}
	return audience, nil
}

var notHeldReasons = map[SelectionState]string{
	Dry:      "it was a dry run",
	Approved: "it has been approved already",
	Rejected: "it has been rejected",
	Outdated: "a newer run has selected since, or the audience was deleted",
	Applied:  "its diff has been applied",
}

// lockSelection locks a selection's audience, and returns both. It fails unless the selection is in the wanted state.
func lockSelection(ctx context.Context, tx bun.IDB, id int64, wanted SelectionState) (*selection, *Audience, error) {
	sel, err := loadSelection(ctx, tx, id)
	if err != nil {
		return nil, nil, err
	}
	audience, err := lockAudience(ctx, tx, sel.AudienceID, "no key update")
	if err == nil {
		err = tx.NewRaw(`select state from sluice.selection where id = ?`, id).Scan(ctx, &sel.State)
	}
	if err == nil && sel.State != wanted {
		err = fault.Conflict.New("the run %s waits for no decision: %s", sel.RunID, notHeldReasons[sel.State])
	}
	return sel, audience, err
}
