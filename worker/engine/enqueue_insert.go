package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/platform/connect"
)

const (
	// A transaction sends this many messages itself. A longer send would look to the reconciler like a loss, so the
	// rest are left to the workers' dispatch loops.
	maxOutbox = 1000
	// The number of tasks in one INSERT.
	insertBatchSize = 5000
	// Beyond so many tasks, a round trip of their own costs next to nothing.
	maxDeferredSpawns = 100
)

// insertTasks takes a JSON array of drafts, and returns the ids of those that no unique key kept out.
const insertTasks = `
	insert into sluice.task (id, type, args, checkpoint, summary, data_id, unique_key, queue, priority, max_retries,
		retry_delay_ms, timeout_ms, log_level, time_window, cause_id, run_id, parent_id, plan_id, resource, due_datetime, dispatch, dispatch_datetime)
	select id, type, args::json, checkpoint::json, summary, data_id, unique_key, queue, priority, max_retries,
		retry_delay_ms, timeout_ms, log_level, time_window, cause_id, run_id, parent_id, plan_id, resource, statement_timestamp() + delay, dispatch,
		case when dispatch > 0 then clock_timestamp() end
	from json_to_recordset($1::text::json) as draft (id text, type text, args text, checkpoint text, summary text,
		data_id text, unique_key text, queue text, priority int2, max_retries int4, retry_delay_ms int8, timeout_ms int8,
		log_level int2, time_window text, cause_id text, run_id text, parent_id text, plan_id text, resource text, delay interval, dispatch int4)
	on conflict (type, unique_key) where status in ('READY', 'RUNNING', 'ERROR') and unique_key is not null do nothing
	returning id`

// insert creates tasks, and returns how many: a draft whose unique key is taken is dropped.
func (tx *Tx) insert(ctx context.Context, drafts []taskRow) (int, error) {
	// Two transactions that took the same keys in different orders would deadlock.
	slices.SortStableFunc(drafts, func(a, b taskRow) int {
		if a.UniqueKey == "" || a.UniqueKey != b.UniqueKey {
			return cmp.Compare(a.UniqueKey, b.UniqueKey)
		}
		return cmp.Compare(a.Type, b.Type)
	})
	created := 0
	for len(drafts) > 0 {
		batch := drafts[:min(len(drafts), insertBatchSize)]
		drafts = drafts[len(batch):]
		messages := tx.dispatchable(batch)
		ids, err := tx.insertBatch(ctx, batch)
		if err != nil {
			return 0, err
		}
		created += len(ids)
		for _, id := range ids {
			if m, ok := messages[id]; ok {
				tx.outbox = append(tx.outbox, m)
			}
		}
	}
	return created, nil
}

// spawn is insert, put off until flush where no unique key can change how many there will be.
func (tx *Tx) spawn(ctx context.Context, drafts []taskRow) (int, error) {
	if len(drafts) == 0 || len(drafts) > maxDeferredSpawns || slices.ContainsFunc(drafts, func(d taskRow) bool { return d.UniqueKey != "" }) {
		return tx.insert(ctx, drafts)
	}
	messages := tx.dispatchable(drafts)
	for _, d := range drafts {
		if m, ok := messages[d.ID]; ok {
			tx.outbox = append(tx.outbox, m)
		}
	}
	encoded, err := json.Marshal(drafts)
	tx.atEnd(insertTasks, string(encoded))
	return len(drafts), err
}

// dispatchable marks the drafts whose messages this transaction is to send, and returns those by id.
func (tx *Tx) dispatchable(drafts []taskRow) map[string]message {
	messages := map[string]message{}
	for i := range drafts {
		if d := &drafts[i]; d.immediate && !tx.skipDispatch && len(tx.outbox)+len(messages) < maxOutbox {
			d.Dispatch = 1
			messages[d.ID] = d.message()
		}
	}
	return messages
}

func (tx *Tx) insertBatch(ctx context.Context, batch []taskRow) ([]string, error) {
	encoded, err := json.Marshal(batch)
	if err != nil {
		return nil, err
	}
	rows, err := tx.Tx.Tx.QueryContext(ctx, insertTasks, connect.Prepared, string(encoded)) //nolint:rowserrcheck // ScanRows does
	if err != nil {
		return nil, err
	}
	var ids []string
	err = tx.engine.DB.ScanRows(ctx, rows, &ids)
	return ids, err
}
