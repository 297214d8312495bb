package audience

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/action"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/worker"
)

// reissueSQL drops the deliveries that a condition selects, and inserts new ones in their place. A receiver may remember
// its answer to an id, so a call with other content needs a new id and a higher sequence.
const reissueSQL = `
	with replaced as (update sluice.delivery set due = false, status = 'dropped' where %s returning *)
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id, failures, stale)
	select audience_id, selection_id, run_id, event, step, key, record_id, failures, stale from replaced order by id`

// reissueChangedSteps reissues the attempted, still due deliveries of the steps whose content has changed since the last run.
func reissueChangedSteps(ctx context.Context, tx worker.Tx, sel, last *selection) error {
	var changed []string
	for _, step := range sel.snapshot.Steps {
		if slices.ContainsFunc(last.snapshot.Steps, func(before resolvedStep) bool {
			return before.ID == step.ID && last.snapshot.content(before) != sel.snapshot.content(step)
		}) {
			changed = append(changed, step.ID)
		}
	}
	if changed == nil {
		return nil
	}
	return tx.Pgx(func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(reissueSQL, `audience_id = $1 and step = any ($2) and due and attempts > 0`), sel.AudienceID, changed)
		return err
	})
}

// content returns the part of a call that comes from the step, and not from the member.
func (s *Snapshot) content(step resolvedStep) string {
	ext, _ := json.Marshal(step.Ext) // spelled as a stored snapshot's is
	return action.Content(step.Spec, s.Params.Values) + string(ext)
}

// refresh reads the current records of the step's stale deliveries. A member that has stopped matching keeps its record, because
// an earlier step may have changed its row. If the dataset cannot be read, all members keep their records, so that their calls
// are not held up.
func (c *deliverer) refresh(ctx context.Context) error {
	if !c.action.ReadsRecord() {
		return nil
	}
	for from := ""; ; {
		var keys []string
		err := c.DB.NewRaw(`select key from sluice.delivery where audience_id = ? and step = ? and due and stale and key >= ? and key < ? and run_id = ?
			and status <> 'failed' order by key limit ?`, c.rangeArgs(from, maxKeysPerRead)...).Scan(ctx, &keys)
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := c.refreshKeys(ctx, keys); err != nil {
			return c.keepRecords(ctx, err)
		}
		from = keys[len(keys)-1] + "\x01"
	}
}

// keepRecords marks the step's stale deliveries as fresh, so that they are sent with their old records. Otherwise each attempt
// would ask the dataset again, and a dataset that takes a whole turn to fail would block every call.
func (c *deliverer) keepRecords(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.task.Log().WarnContext(ctx, c.step.Label+" is tried again with the records that were read before", "error", cause)
	return c.task.Checkpoint(ctx, &c.progress, func(ctx context.Context, tx worker.Tx) error {
		if err := lockAgainstDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		return withIndexScans(ctx, tx, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `update sluice.delivery set stale = false where stale and `+pendingInRange, c.rangeArgs("")...)
			return err
		})
	})
}

func (c *deliverer) refreshKeys(ctx context.Context, keys []string) error {
	reader, where, err := c.openDataset(ctx, c.snapshot)
	if err != nil {
		return err
	}
	defer reader.Close(ctx)
	return c.task.Checkpoint(ctx, &c.progress, func(ctx context.Context, tx worker.Tx) error {
		if _, err := tx.ExecContext(ctx, `set local jit = off; create temporary table records (key text collate "C", record text) on commit drop`); err != nil {
			return err
		}
		if _, _, err := copyRows(ctx, tx, "records", scan(reader, dataset.Query{Where: where, Keys: keys, Records: true}), true); err != nil {
			return err
		}
		if err := lockAgainstDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		return withIndexScans(ctx, tx, func(conn *pgx.Conn) error { return c.replaceRecords(ctx, conn, keys) })
	})
}

// replaceRecords replaces the frozen records by those in the temporary table records, so the member's later steps and its leave
// use them too. Each delivery that has been sent keeps a copy of the record that it was sent with.
func (c *deliverer) replaceRecords(ctx context.Context, conn *pgx.Conn, keys []string) error {
	_, err := conn.Exec(ctx, `
		create temporary table changed on commit drop as
		select owed.id, key, owed.record_id, owed.attempts, coalesce(owed.record, frozen.record)::text as old, present.record as new
		from (select key, min(record) as record from records group by key having count(*) = 1) present,
			lateral (select id, record_id, attempts, record from sluice.delivery where audience_id = $1 and step = $2 and due and key = present.key offset 0) owed,
			lateral (select record from sluice.selection_member where selection_id = owed.record_id and key = present.key offset 0) frozen
		where coalesce(owed.record, frozen.record)::text is distinct from present.record`, c.AudienceID, c.step.ID)
	if err != nil {
		return err
	}
	differing, err := c.differingCalls(ctx, conn)
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, advanceSequenceSQL); err != nil {
		return err
	}
	batch := &pgx.Batch{}
	batch.Queue(`
		update sluice.delivery set record = (select record from sluice.selection_member where selection_id = delivery.record_id and key = delivery.key)
		from changed where delivery.key = changed.key and audience_id = $1 and delivery.record_id = changed.record_id
			and delivery.attempts > 0 and delivery.record is null`, c.AudienceID)
	batch.Queue(`update sluice.selection_member set record = new::json from changed where selection_id = record_id and selection_member.key = changed.key`)
	batch.Queue(`update sluice.delivery set stale = false where audience_id = $1 and step = $2 and due and key = any ($3)`, c.AudienceID, c.step.ID, keys)
	batch.Queue(fmt.Sprintf(reissueSQL, `id = any ($1)`), differing)
	return conn.SendBatch(ctx, batch).Close()
}

// differingCalls lists the deliveries that have been sent, and in whose record a field that the step reads has changed.
func (c *deliverer) differingCalls(ctx context.Context, conn *pgx.Conn) (ids []int64, err error) {
	rows, err := conn.Query(ctx, `select id, coalesce(old, '{}'), new from changed where attempts > 0`)
	if err != nil {
		return nil, err
	}
	var (
		id          int64
		old, actual []byte
	)
	_, err = pgx.ForEachRow(rows, []any{&id, &old, &actual}, func() error {
		if c.action.ReadsWholeRecord() || fieldsDiffer(old, actual, c.action.NamesIn("record")) {
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

func fieldsDiffer(a, b []byte, names []string) bool {
	var first, second map[string]json.RawMessage
	if json.Unmarshal(a, &first) != nil || json.Unmarshal(b, &second) != nil {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool { return !bytes.Equal(first[name], second[name]) })
}
