package engine

import (
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/connect"
)

// A message is stale when its task does not wait for it: the task was cancelled, has run, or has a newer message. A
// stale message does no harm, but a worker spends three statements on it, and the tasks behind it wait.
//
// A cancel therefore removes its tasks' messages. It may fail to, and a Redis that restarts from an old snapshot brings
// messages back, so a worker that is given a stale message also purges the front of that queue.
const (
	// purgePageSize is how many messages are checked by one statement, and removed by one script.
	purgePageSize = 1000
	// maxRemovedByID is the most messages that a cancel removes one at a time, since each removal searches the queue.
	maxRemovedByID = 100
	// purgeTimePerTask is how much longer a cancel may spend on Redis for each task that it has ended.
	purgeTimePerTask = 200 * time.Microsecond
)

// staleMessages are the messages that a cancel may have left in one priority of one queue.
type staleMessages struct {
	Queue    string   `json:"queue"`
	Priority int      `json:"priority"`
	Count    int      `json:"count"`
	IDs      []string `json:"ids"` // empty if there are more than maxRemovedByID
}

// tryPurge removes the messages of cancelled tasks, and only logs a failure, because workers purge what is left.
func (e *Engine) tryPurge(ctx context.Context, all []staleMessages) {
	for _, stale := range all {
		if err := e.purgeCancelled(ctx, stale); err != nil {
			e.log.DebugContext(ctx, "left the messages of cancelled tasks to the workers", "error", err)
			return
		}
	}
}

func (e *Engine) purgeCancelled(ctx context.Context, stale staleMessages) error {
	ctx, cancel := context.WithTimeout(ctx, e.sendTimeout+time.Duration(stale.Count)*purgeTimePerTask)
	defer cancel()
	queue := asynqQueue(stale.Queue, stale.Priority)
	if len(stale.IDs) > 0 {
		for _, id := range stale.IDs {
			if err := e.runOnMessage(ctx, removeMessage, queue, id).Err(); err != nil {
				return err
			}
		}
		return nil
	}
	length, err := e.pendingCount(ctx, queue)
	if err != nil {
		return err
	}
	// Messages only ever move towards the front, so a pass that starts at the back misses none.
	for to, left := int(length), stale.Count; to > 0 && left > 0; to -= purgePageSize {
		removed, err := e.purgePage(ctx, queue, to)
		if err != nil {
			return err
		}
		left -= removed
	}
	return nil
}

// purgeFronts purges the front of each queue that it is sent, until ctx ends.
func (e *Engine) purgeFronts(ctx context.Context, asynqQueues <-chan string) {
	ctx = connect.WithShare(ctx, connect.Loops)
	for {
		select {
		case <-ctx.Done():
			return
		case queue := <-asynqQueues:
			if err := e.purgeFront(ctx, queue); err != nil {
				e.log.DebugContext(ctx, "left stale messages in a queue", "queue", queue, "error", err)
			}
		}
	}
}

// purgeFront removes stale messages until the first page of a queue has none.
func (e *Engine) purgeFront(ctx context.Context, asynqQueue string) error {
	for {
		if removed, err := e.purgePage(ctx, asynqQueue, purgePageSize); err != nil || removed == 0 {
			return err
		}
	}
}

// purgePage removes the stale messages of the page that ends at the place to, counted from the front. It returns how many.
func (e *Engine) purgePage(ctx context.Context, asynqQueue string, to int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Lease) // a cut connection may never answer
	defer cancel()
	from := max(0, to-purgePageSize)
	ids, err := e.pendingIDs(ctx, asynqQueue, from, to)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	stale, err := e.staleAmong(ctx, ids)
	if err != nil || len(stale) == 0 {
		return 0, err
	}
	// Workers have taken messages meanwhile, so the script looks one page further to the front too.
	return e.removePending(ctx, asynqQueue, max(0, from-purgePageSize), to, stale)
}

// staleAmong returns those of the messages' ids that no task waits for. A message is sent only after its task's row has
// committed, so one that is stale stays stale.
func (e *Engine) staleAmong(ctx context.Context, ids []string) (stale []string, err error) {
	taskIDs := make([]string, len(ids))
	for i, id := range ids {
		taskIDs[i] = id[:max(0, strings.LastIndex(id, "-"))]
	}
	// The offset keeps the planner to the primary key, where an index on statuses could look better.
	err = e.db.NewRaw(`
		select message from unnest(?::text[], ?::text[]) found (message, task_id)
		where not exists (
			select from (select id, status, dispatch, dispatch_datetime from sluice.task where id = found.task_id offset 0) task
			where status in ('READY', 'ERROR') and dispatch_datetime is not null and `+messageID+` = message)`,
		array(ids), array(taskIDs)).Scan(ctx, &stale)
	return stale, err
}
