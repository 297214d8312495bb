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

// reissuing drops the deliveries that a condition picks, and makes new ones due in their place. A receiver may remember
// its answer to an id, so a call that says something else needs a new id, and a higher sequence.
const reissuing = `
	with replaced as (update sluice.delivery set due = false, status = 'dropped' where %s returning *)
	insert into sluice.delivery (audience_id, selection_id, run_id, event, step, key, record_id, failures, stale)
	select audience_id, selection_id, run_id, event, step, key, record_id, failures, stale from replaced order by id`

// reissueChangedSteps reissues what was sent in vain for the steps whose calls differ from those of the last run.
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
		_, err := conn.Exec(ctx, fmt.Sprintf(reissuing, `audience_id = $1 and step = any ($2) and due and attempts > 0`), sel.AudienceID, changed)
		return err
	})
}

// content is what a step adds to a member's values to make its call.
func (s *Snapshot) content(step resolvedStep) string {
	ext, _ := json.Marshal(step.Ext) // spelled as a stored snapshot's is
	return action.Content(step.Spec, s.Params.Values) + string(ext)
}

// refresh reads the present records of the step's stale deliveries. A member that has stopped matching keeps its record:
// an earlier step may be what has changed its row. So do all members while the dataset cannot be read, since that
// should not hold up their calls.
func (c *courier) refresh(ctx context.Context) error {
	if !c.action.ReadsRecord() {
		return nil
	}
	for from := ""; ; {
		var keys []string
		err := c.Engine.DB.NewRaw(`select key from sluice.delivery where audience_id = ? and step = ? and due and stale and key >= ? and key < ? and run_id = ?
			and status <> 'failed' order by key limit ?`, c.bounds(from, maxAskedKeys)...).Scan(ctx, &keys)
		if err != nil || len(keys) == 0 {
			return err
		}
		if err := c.refreshKeys(ctx, keys); err != nil {
			return c.keepRecords(ctx, err)
		}
		from = keys[len(keys)-1] + "\x01"
	}
}

// keepRecords lets the step's stale deliveries go out as they are. If each attempt asked the dataset again, one that
// takes a whole turn to fail would keep the task from ever making a call.
func (c *courier) keepRecords(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.task.Log().WarnContext(ctx, c.step.Label+" is tried again with the records that were read before", "error", cause)
	return c.task.Checkpoint(ctx, &c.progress, func(ctx context.Context, tx worker.Tx) error {
		if err := holdOffDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		return byIndex(ctx, tx, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `update sluice.delivery set stale = false where stale and `+open, c.bounds("")...)
			return err
		})
	})
}

func (c *courier) refreshKeys(ctx context.Context, keys []string) error {
	reader, where, err := c.open(ctx, c.snapshot)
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
		if err := holdOffDelete(ctx, tx, c.AudienceID); err != nil {
			return err
		}
		return byIndex(ctx, tx, func(conn *pgx.Conn) error { return c.replaceRecords(ctx, conn, keys) })
	})
}

// replaceRecords puts the temporary table records in place of the frozen ones, so the member's later steps and its leave
// have them too. Each delivery that has been sent keeps a copy of the record that it was sent with.
func (c *courier) replaceRecords(ctx context.Context, conn *pgx.Conn, keys []string) error {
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
	batch.Queue(fmt.Sprintf(reissuing, `id = any ($1)`), differing)
	return conn.SendBatch(ctx, batch).Close()
}

// differingCalls lists the deliveries that have been sent, and in whose record a field that the step reads has changed.
func (c *courier) differingCalls(ctx context.Context, conn *pgx.Conn) (ids []int64, err error) {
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
