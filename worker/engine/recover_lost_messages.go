package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	reconcileInterval = time.Second
	// How long a message may be on its way to Redis, or from Redis to a claim, before it counts as lost.
	deliveryGrace = 3 * time.Second
)

// locate says where a message is. asynq's Inspector will not do: where Redis has evicted some of a queue's keys, it
// fails, or calls a message pending that is in no list.
var locate = redis.NewScript(`
	if redis.call("HEXISTS", KEYS[1], "msg") == 0 then return "gone" end
	if redis.call("HGET", KEYS[1], "state") == "pending" and redis.call("LPOS", KEYS[2], ARGV[1], "RANK", -1) then
		return "waiting"
	end
	return "taken"`)

// reconciler sends again the messages that Redis has lost, and those that a worker took and never claimed.
//
// Queues are first in, first out, so it looks at each from the front and stops at the first message that is still
// waiting there: one that is lost further back is not due yet, and is found when it is. That keeps a pass short, and
// free of copies, behind any backlog.
type reconciler struct {
	*Engine
	grace time.Duration
	// taken holds when each message was first seen with a worker. For a moment that is true of every message.
	taken map[string]time.Time
}

// runOnce returns the number of tasks that it dispatched again.
func (r *reconciler) runOnce(ctx context.Context) (int, error) {
	if err := r.mirrorPauses(ctx); err != nil {
		return 0, err
	}
	var fronts []message
	err := r.DB.NewRaw(`
		select `+messageColumns+` from unnest(?::text[]) queues (name), generate_series(?, ?) priorities (level), lateral (
			select * from sluice.task
			where queue = name and priority = level and status in ('READY', 'ERROR')
				and dispatch_datetime < now() - ?::interval
			order by dispatch_datetime, id limit ?) task
		order by priority desc, dispatch_datetime, id`,
		array(r.queues()), MinPriority, MaxPriority, interval(r.grace), dispatchBatchSize).Scan(ctx, &fronts)
	if err != nil {
		return 0, err
	}
	lost, err := r.lost(ctx, fronts)
	if err != nil || len(lost) == 0 {
		return 0, err
	}
	return r.redispatch(ctx, lost)
}

func (r *reconciler) lost(ctx context.Context, fronts []message) ([]message, error) {
	var lost []message
	intact, taken := map[string]bool{}, map[string]time.Time{}
	for _, m := range fronts {
		if intact[m.asynqQueue()] {
			continue
		}
		place, err := locate.Run(ctx, r.Redis, []string{redisKey(m.asynqQueue(), "t:"+m.id()), redisKey(m.asynqQueue(), "pending")},
			m.id()).Text()
		switch {
		case err != nil:
			return nil, fmt.Errorf("look in Redis: %w", err)
		case place == "gone":
			lost = append(lost, m)
		case place == "waiting":
			intact[m.asynqQueue()] = true
		default: // with a worker, in the archive, where asynq puts what a dead worker held, or in no list at all
			since, seen := r.taken[m.id()]
			if !seen {
				since = time.Now()
			} else if time.Since(since) >= r.grace {
				lost = append(lost, m)
			}
			taken[m.id()] = since
		}
	}
	r.taken = taken
	return lost, nil
}

// redispatch is a compare-and-set on the dispatch's number, so that two reconcilers send one message between them.
func (r *reconciler) redispatch(ctx context.Context, lost []message) (int, error) {
	ids, dispatches := make([]string, len(lost)), make([]int, len(lost))
	for i, m := range lost {
		ids[i], dispatches[i] = m.Payload.ID, m.Dispatch
	}
	var messages []message
	err := r.DB.NewRaw(`
		with sent as (
			update sluice.task set dispatch = dispatch + 1, dispatch_datetime = clock_timestamp()
			where id = any (array(
				select still.id from unnest(?::text[], ?::int4[]) lost (id, dispatch), lateral (
					select id from sluice.task
					where id = lost.id and dispatch = lost.dispatch and dispatch_datetime is not null
					for no key update skip locked) still))
			returning task.*)
		select `+messageColumns+` from sent task order by priority desc, dispatch_datetime`,
		array(ids), array(dispatches)).Scan(ctx, &messages)
	if err != nil {
		return 0, err
	}
	if len(messages) > 0 {
		r.metrics.redispatches.Add(float64(len(messages)))
		r.Log.InfoContext(ctx, "dispatched again what Redis had lost", "tasks", len(messages))
	}
	return len(messages), r.send(ctx, messages)
}
