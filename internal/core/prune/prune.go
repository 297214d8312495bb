// Package prune deletes the runs, tasks and other history that are older than the retention. It keeps data, provenance,
// versions and the audit log, but replaces the audit entries of old enqueues with daily totals.
//
// Each statement deletes a batch in a transaction of its own, in an order that leaves nothing behind if it stops.
package prune

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/uptrace/bun"
)

const batchRows = 5000

// Step deletes old rows of one sort. Its SQL is given the cut-off as ?0, the size of a batch as ?1 and a cursor as ?2,
// which is "" at first. It returns how many it deleted, and the cursor to go on from, or NULL at the end.
type Step struct{ Name, SQL string }

// Rules are what one feature adds to pruning. Every field is optional.
type Rules struct {
	// KeepRun is a condition on a row of run. A run that meets it is not deleted.
	KeepRun string
	// TaskData are statements that delete what belongs to the tasks that are being deleted. They read those from gone (id, data_id).
	TaskData []string
	// Steps follow those of the core.
	Steps []Step
}

// Pruner deletes the history that ended longer ago than Retention.
type Pruner struct {
	DB        *bun.DB
	Retention time.Duration
	Features  []Rules
}

// Period returns how often to prune: daily, at the default retention.
func (p *Pruner) Period() time.Duration { return min(max(p.Retention/30, time.Second), 24*time.Hour) }

// Once returns how many rows each step deleted. While another process prunes, it does nothing.
func (p *Pruner) Once(ctx context.Context, now time.Time) (deleted map[string]int, err error) {
	deleted = map[string]int{}
	for _, step := range p.steps() {
		for cursor := (sql.NullString{Valid: true}); cursor.Valid; {
			var n int
			err := p.DB.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
				var alone bool
				if err := tx.NewRaw(`select pg_try_advisory_xact_lock(hashtext('sluice prune'))`).Scan(ctx, &alone); err != nil || !alone {
					n = -1
					return err
				}
				return tx.NewRaw(step.SQL, now.Add(-p.Retention), batchRows, cursor.String).Scan(ctx, &n, &cursor)
			})
			switch {
			case err != nil:
				return deleted, fmt.Errorf("prune %s: %w", step.Name, err)
			case n < 0:
				return deleted, nil
			case n > 0:
				deleted[step.Name] += n
			}
		}
	}
	return deleted, nil
}
