package engine

import (
	"context"
	"fmt"
	"time"
)

const (
	reconcileInterval = time.Second
	// deliveryGrace is how long a message may be on its way to Redis, or from Redis to a claim, before it counts as lost.
	deliveryGrace = 3 * time.Second
)

// reconciler sends again the messages that Redis has lost, and those that a worker took and never claimed.
//
// Queues are first in, first out. So it checks each queue from the front, and stops at the first message that is still waiting. A
// message that is lost further back is found when its turn comes. However long the backlog, a pass stays short and sends no
// duplicates.
type reconciler struct {
	*Engine
	grace time.Duration
	// taken holds when each message was first seen with a worker. Every message is briefly in that state, so one sighting proves
	// nothing.
	taken map[string]time.Time
}

// runOnce returns the number of tasks that it dispatched again.
func (r *reconciler) runOnce(ctx context.Context) (int, error) {
	if err := r.mirrorPauses(ctx); err != nil {
		return 0, err
	}
	var fronts []message
	err := r.db.NewRaw(`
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
		place, err := r.runOnMessage(ctx, locateMessage, m.asynqQueue(), m.id()).Text()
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
	messages, err := r.nextMessages(ctx, `
		select still.id from unnest(?::text[], ?::int4[]) lost (id, dispatch), lateral (
			select id from sluice.task
			where id = lost.id and dispatch = lost.dispatch and dispatch_datetime is not null for no key update skip locked) still`,
		array(ids), array(dispatches))
	if err != nil {
		return 0, err
	}
	if len(messages) > 0 {
		r.metrics.redispatches.Add(float64(len(messages)))
		r.log.InfoContext(ctx, "dispatched again what Redis had lost", "tasks", len(messages))
	}
	return len(messages), r.send(ctx, messages)
}
