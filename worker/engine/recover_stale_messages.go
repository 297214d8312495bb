package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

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

// removeOne removes a pending message. KEYS are the pending list and the message, and ARGV is its id. It searches from
// the front of the queue and stops at the message, where asynq's Inspector goes through the whole queue.
var removeOne = redis.NewScript(`
	if redis.call("LREM", KEYS[1], -1, ARGV[1]) == 0 then return 0 end
	return redis.call("DEL", KEYS[2])`)

// removeMany removes messages from a part of the pending list, KEYS[1], and returns how many it found. ARGV are the
// prefix of the messages' keys, where the part begins and ends, and the ids. Places count from the front of the queue,
// which is the list's tail. It blanks the ids first, so that one pass from the nearer end removes them all.
var removeMany = redis.NewScript(`
	local stale, removed = {}, 0
	for i = 4, #ARGV do stale[ARGV[i]] = true end
	local from, to = tonumber(ARGV[2]), tonumber(ARGV[3])
	local ids = redis.call("LRANGE", KEYS[1], -to, -from - 1)
	for i, id in ipairs(ids) do
		if stale[id] then
			redis.call("DEL", ARGV[1] .. id)
			redis.call("LSET", KEYS[1], i - #ids - from - 1, "")
			removed = removed + 1
		end
	end
	if removed > 0 then
		redis.call("LREM", KEYS[1], from < redis.call("LLEN", KEYS[1]) / 2 and -removed or removed, "")
	end
	return removed`)

// staleMessages are the messages that a cancel may have left in one priority of one queue.
type staleMessages struct {
	Queue    string   `json:"queue"`
	Priority int      `json:"priority"`
	Count    int      `json:"count"`
	IDs      []string `json:"ids"` // empty if there are more than maxRemovedByID
}

// tryPurge removes the messages of cancelled tasks. It cannot fail: workers purge what it leaves.
func (e *Engine) tryPurge(ctx context.Context, all []staleMessages) {
	for _, stale := range all {
		if err := e.purgeCancelled(ctx, stale); err != nil {
			e.Log.DebugContext(ctx, "left the messages of cancelled tasks to the workers", "error", err)
			return
		}
	}
}

func (e *Engine) purgeCancelled(ctx context.Context, stale staleMessages) error {
	ctx, cancel := context.WithTimeout(ctx, e.sendTimeout+time.Duration(stale.Count)*purgeTimePerTask)
	defer cancel()
	queue := asynqQueue(stale.Queue, stale.Priority)
	if len(stale.IDs) > 0 {
		return e.removeMessages(ctx, queue, stale.IDs...)
	}
	length, err := connect.FullClient(e.Redis).LLen(ctx, redisKey(queue, "pending")).Result()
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

func (e *Engine) removeMessages(ctx context.Context, asynqQueue string, ids ...string) error {
	for _, id := range ids {
		if err := removeOne.Run(ctx, e.Redis, []string{redisKey(asynqQueue, "pending"), redisKey(asynqQueue, "t:"+id)}, id).Err(); err != nil {
			return fmt.Errorf("remove a message from Redis: %w", err)
		}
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
				e.Log.DebugContext(ctx, "left stale messages in a queue", "queue", queue, "error", err)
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

// purgePage removes the stale messages of the page that ends so many places from the front, and returns how many.
func (e *Engine) purgePage(ctx context.Context, asynqQueue string, to int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Lease) // a cut connection may never answer
	defer cancel()
	pending, from := redisKey(asynqQueue, "pending"), max(0, to-purgePageSize)
	ids, err := connect.FullClient(e.Redis).LRange(ctx, pending, int64(-to), int64(-from-1)).Result()
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	stale, err := e.staleAmong(ctx, ids)
	if err != nil || len(stale) == 0 {
		return 0, err
	}
	// Workers have taken messages meanwhile, so the script looks one page further to the front too.
	args := []any{redisKey(asynqQueue, "t:"), max(0, from-purgePageSize), to}
	for _, id := range stale {
		args = append(args, id)
	}
	return removeMany.Run(ctx, e.Redis, []string{pending}, args...).Int()
}

// staleAmong returns those of the messages' ids that no task waits for. A message is sent only after its task's row has
// committed, so one that is stale stays stale.
func (e *Engine) staleAmong(ctx context.Context, ids []string) (stale []string, err error) {
	taskIDs := make([]string, len(ids))
	for i, id := range ids {
		taskIDs[i] = id[:max(0, strings.LastIndex(id, "-"))]
	}
	// The offset keeps the planner to the primary key, where an index on statuses could look better.
	err = e.DB.NewRaw(`
		select message from unnest(?::text[], ?::text[]) found (message, task_id)
		where not exists (
			select from (select id, status, dispatch, dispatch_datetime from sluice.task where id = found.task_id offset 0) task
			where status in ('READY', 'ERROR') and dispatch_datetime is not null and `+messageID+` = message)`,
		array(ids), array(taskIDs)).Scan(ctx, &stale)
	return stale, err
}
