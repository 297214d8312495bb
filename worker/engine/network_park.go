package engine

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/worker"
)

// A task that finds no wait slot is parked: it is READY, and has no due time. It costs nothing until a worker with room
// for its receiver wakes it. It keeps its parked_for until it is claimed, so that the next pass counts it as on its way.

// parkError is the snooze of a task that is to be parked.
type parkError struct{ receiver string }

func (e parkError) Error() string { return "the worker has no room for more calls to " + e.receiver }
func (e parkError) Unwrap() error { return worker.Snooze(0) }

// park parks a task whose attempt this transaction has ended with a snooze.
//
// The task's place in line is one step behind the last parked task of its run, or else one step behind the first of all. So runs
// take turns at a receiver. Each priority takes steps half as long as those of the priority below.
func (tx *Tx) park(ctx context.Context, taskID, receiver string) error {
	tx.atEnd(`
		update sluice.task own set due_datetime = null, parked_for = $2, parked_order = (1 << ($3::int4 - priority)) + coalesce(greatest(
			(select min(parked_order) from sluice.task where status = 'READY' and parked_for = $2 and queue = own.queue),
			(select max(parked_order) from sluice.task where status = 'READY' and parked_for = $2 and coalesce(run_id, '') = coalesce(own.run_id, ''))), 0)
		where id = $1`, taskID, receiver, MaxPriority)
	return tx.flush(ctx)
}

// parkedReceivers steps through an index from receiver to receiver, in the queues $1. If $2 is set, it leaves out the
// queues that a worker reads. The order is random, so that no receiver is always the last to get room.
const parkedReceivers = `
	with recursive found (queue, receiver) as (
		select queue, '' collate "C" from unnest($1::text[]) task (queue) where not $2 or ` + noLiveWorker + `
		union all
		select queue, (
			select parked_for from sluice.task where status = 'READY' and queue = found.queue and parked_for > receiver order by 1 limit 1)
		from found where receiver is not null)
	select queue, receiver from found where receiver > '' order by random()`

// wakeParkedSQL makes parked tasks due. The arrays $1, $2 and $3 give each queue and receiver, and how many of its first tasks to
// wake. Unless $4 is null, it considers only tasks that belong to those runs or were caused by them.
const wakeParkedSQL = `
	update sluice.task set due_datetime = now() where id = any (array(
		select free.id from unnest($1::text[], $2::text[], $3::int4[]) rooms (name, receiver, room), lateral (
			select id, due_datetime from sluice.task
			where status = 'READY' and queue = name and parked_for = receiver and ($4::text[] is null or coalesce(run_id, cause_id) = any ($4))
			order by parked_order, id limit room) first, lateral (
			select id from (select id, status, due_datetime from sluice.task where id = first.id for no key update skip locked) task
			where status = 'READY' and due_datetime is null offset 0) free
		where first.due_datetime is null))`

// wakeParked wakes as many parked tasks as the runner has room for. A waiting command passes the runs that it follows, and a
// worker passes nil.
func (r *runner) wakeParked(ctx context.Context, runIDs []string) error {
	var queues, receivers []string
	err := r.queryByKey(ctx, parkedReceivers, []any{r.queues(), runIDs != nil}, func(row pgx.Rows) error {
		var queue, receiver string
		err := row.Scan(&queue, &receiver)
		queues, receivers = append(queues, queue), append(receivers, receiver)
		return err
	})
	if r.anyParked.Store(len(receivers) > 0); err != nil || len(receivers) == 0 {
		return err
	}
	return r.queryByKey(ctx, wakeParkedSQL, []any{queues, receivers, r.waitSlots.rooms(receivers), runIDs}, func(pgx.Rows) error { return nil })
}
