package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
)

const (
	// maxOutbox is the most messages that a transaction sends itself. A longer send would look to the reconciler like a loss, so
	// the workers' dispatch loops send the rest.
	maxOutbox = 1000
	// insertBatchSize is the most tasks in one INSERT.
	insertBatchSize = 5000
	// maxDeferredSpawns is the most child tasks that are inserted with the attempt's last statement, which saves a round trip.
	// Larger sets are inserted at once.
	maxDeferredSpawns = 100
)

// insertTasks takes a JSON array of taskRows. It skips those whose unique key is taken, and returns the ids of the others.
const insertTasks = `
	insert into sluice.task (id, type, args, checkpoint, summary, data_id, unique_key, queue, priority, max_retries,
		retry_delay_ms, timeout_ms, log_level, time_window, cause_id, run_id, parent_id, plan_id, resource, due_datetime, dispatch, dispatch_datetime)
	select id, type, args::json, checkpoint::json, summary, data_id, unique_key, queue, priority, max_retries,
		retry_delay_ms, timeout_ms, log_level, time_window, cause_id, run_id, parent_id, plan_id, resource, statement_timestamp() + delay, dispatch,
		case when dispatch > 0 then clock_timestamp() end
	from json_to_recordset($1::text::json) as given (id text, type text, args text, checkpoint text, summary text,
		data_id text, unique_key text, queue text, priority int2, max_retries int4, retry_delay_ms int8, timeout_ms int8,
		log_level int2, time_window text, cause_id text, run_id text, parent_id text, plan_id text, resource text, delay interval, dispatch int4)
	on conflict (type, unique_key) where status in ('READY', 'RUNNING', 'ERROR') and unique_key is not null do nothing
	returning id`

// insert creates tasks, and returns how many: a row whose unique key is taken is dropped.
func (tx *Tx) insert(ctx context.Context, rows []taskRow) (int, error) {
	// Two transactions that took the same keys in different orders would deadlock.
	slices.SortStableFunc(rows, func(a, b taskRow) int {
		if a.UniqueKey == "" || a.UniqueKey != b.UniqueKey {
			return cmp.Compare(a.UniqueKey, b.UniqueKey)
		}
		return cmp.Compare(a.Type, b.Type)
	})
	created := 0
	for batch := range slices.Chunk(rows, insertBatchSize) {
		messages := tx.dispatchable(batch)
		encoded, err := json.Marshal(batch)
		if err != nil {
			return 0, err
		}
		var ids []string
		if err := tx.ScanPrepared(ctx, &ids, insertTasks, string(encoded)); err != nil {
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

// spawn is like insert, but defers a small set of rows until flush. That needs their count to be known, so none may have a unique
// key.
func (tx *Tx) spawn(ctx context.Context, rows []taskRow) (int, error) {
	if len(rows) == 0 || len(rows) > maxDeferredSpawns || slices.ContainsFunc(rows, func(row taskRow) bool { return row.UniqueKey != "" }) {
		return tx.insert(ctx, rows)
	}
	messages := tx.dispatchable(rows)
	for _, row := range rows {
		if m, ok := messages[row.ID]; ok {
			tx.outbox = append(tx.outbox, m)
		}
	}
	encoded, err := json.Marshal(rows)
	tx.atEnd(insertTasks, string(encoded))
	return len(rows), err
}

// dispatchable marks the rows whose messages this transaction is to send, and returns those by id.
func (tx *Tx) dispatchable(rows []taskRow) map[string]message {
	messages := map[string]message{}
	for i := range rows {
		if row := &rows[i]; row.immediate && !tx.skipDispatch && len(tx.outbox)+len(messages) < maxOutbox {
			row.Dispatch = 1
			messages[row.ID] = row.message()
		}
	}
	return messages
}
