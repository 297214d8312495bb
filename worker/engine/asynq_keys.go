package engine

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/platform/connect"
)

// This file holds all that the engine knows of asynq's private keys and scripts. Check it when asynq is upgraded.
//
// For each queue, asynq keeps a list of the ids of the pending messages, a hash for each message, and a key that marks a
// pause. The front of a queue is the tail of its list.

// withdrawDepth is how far from each end of a queue withdrawMessage searches.
const withdrawDepth = 2000

// redisKey names one of the keys that asynq keeps for a queue.
func redisKey(asynqQueue, name string) string { return "asynq:{" + asynqQueue + "}:" + name }

func pendingKey(asynqQueue string) string     { return redisKey(asynqQueue, "pending") }
func pausedKey(asynqQueue string) string      { return redisKey(asynqQueue, "paused") }
func messageKey(asynqQueue, id string) string { return redisKey(asynqQueue, "t:"+id) }

// isDequeue reports whether a script that has these keys is asynq's dequeue. Its first key is then a pendingKey.
func isDequeue(keys []string) bool {
	return len(keys) > 1 && strings.HasSuffix(keys[0], "}:pending") && strings.HasSuffix(keys[1], "}:paused")
}

// allowWhenFull goes before the dequeue script, and deletes a key that never exists. A full Redis refuses a script only if
// its first write may take memory, as a dequeue's does. Without this line, a backlog that has filled Redis could never drain.
const allowWhenFull = `redis.call("DEL", KEYS[1] .. ":none")`

// runOnMessage runs a script whose KEYS are the queue's pending list and a message's hash, and whose ARGV[1] is the message's id.
func (e *Engine) runOnMessage(ctx context.Context, script *redis.Script, asynqQueue, id string, args ...any) *redis.Cmd {
	return script.Run(ctx, e.redis, []string{pendingKey(asynqQueue), messageKey(asynqQueue, id)}, append([]any{id}, args...)...)
}

// locateMessage says whether a message is "gone", "waiting" or "taken". asynq's Inspector cannot be used: where Redis has
// evicted some of a queue's keys, it fails, or calls a message pending that is in no list.
var locateMessage = redis.NewScript(`
	if redis.call("HEXISTS", KEYS[2], "msg") == 0 then return "gone" end
	if redis.call("HGET", KEYS[2], "state") == "pending" and redis.call("LPOS", KEYS[1], ARGV[1], "RANK", -1) then
		return "waiting"
	end
	return "taken"`)

// removeMessage removes a pending message. It searches from the front of the queue and stops at the message, whereas
// asynq's Inspector goes through the whole queue.
var removeMessage = redis.NewScript(`
	if redis.call("LREM", KEYS[1], -1, ARGV[1]) == 0 then return 0 end
	return redis.call("DEL", KEYS[2])`)

// withdrawMessage returns 0 if a worker has taken the message. Otherwise it removes the message, if that is within ARGV[2]
// places of either end of the queue.
var withdrawMessage = redis.NewScript(`
	if redis.call("HGET", KEYS[2], "state") == "active" then return 0 end
	for _, direction in ipairs({1, -1}) do
		if redis.call("LPOS", KEYS[1], ARGV[1], "RANK", direction, "MAXLEN", ARGV[2]) then
			redis.call("LREM", KEYS[1], direction, ARGV[1])
			return redis.call("DEL", KEYS[2]) + 1
		end
	end
	return 1`)

// pendingCount returns the number of messages that wait in a queue.
func (e *Engine) pendingCount(ctx context.Context, asynqQueue string) (int64, error) {
	return connect.FullClient(e.redis).LLen(ctx, pendingKey(asynqQueue)).Result()
}

// pendingIDs returns the ids of the messages between two places, which count from the front of the queue.
func (e *Engine) pendingIDs(ctx context.Context, asynqQueue string, from, to int) ([]string, error) {
	return connect.FullClient(e.redis).LRange(ctx, pendingKey(asynqQueue), int64(-to), int64(-from-1)).Result()
}

// removePending removes those of the messages that lie between two places, and returns how many it found.
func (e *Engine) removePending(ctx context.Context, asynqQueue string, from, to int, ids []string) (int, error) {
	args := []any{messageKey(asynqQueue, ""), from, to}
	for _, id := range ids {
		args = append(args, id)
	}
	return removeRange.Run(ctx, e.redis, []string{pendingKey(asynqQueue)}, args...).Int()
}

// removeRange is removePending's script. It blanks the ids first, so that one pass from the nearer end removes them all.
var removeRange = redis.NewScript(`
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
