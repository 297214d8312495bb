package audience

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/fault"
)

// deleteLock names an advisory lock. On a row, shared lockers pass one that waits, so a delete would wait for the
// end of a busy run.
const deleteLock = `('sluice.audience'::regclass::oid::int4, ?::int4)`

// holdOffDelete keeps an audience from being deleted until the transaction ends.
func holdOffDelete(ctx context.Context, tx bun.IDB, id int32) error {
	_, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock_shared`+deleteLock, id)
	return err
}

// lockOut waits for an audience's transactions, and lets no other begin until this one ends.
func lockOut(ctx context.Context, tx bun.IDB, id int32) error {
	_, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock`+deleteLock, id)
	return err
}

// lockAudience holds off a delete, and locks the row with that strength.
func lockAudience(ctx context.Context, tx bun.IDB, id int32, strength string) (*Audience, error) {
	audience, err := &Audience{ID: id}, holdOffDelete(ctx, tx, id)
	if err == nil {
		err = tx.NewSelect().Model(audience).WherePK().For(strength).Scan(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the audience: %w", err)
	}
	return audience, nil
}

var undecidable = map[SelectionState]string{
	Dry:      "it was a dry run",
	Approved: "it has been approved already",
	Rejected: "it has been rejected",
	Outdated: "a newer run has selected since, or the audience was deleted",
	Applied:  "its diff has been applied",
}

// lockSelection returns a selection that is in the wanted state, and stays so, and its audience.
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
		err = fault.Conflict.New("the run %s waits for no decision: %s", sel.RunID, undecidable[sel.State])
	}
	return sel, audience, err
}
