// Package engine runs tasks. It knows no task type, and is not part of the promised API.
//
// PostgreSQL is the record, and Redis is only the delivery. A task is a row. A message in Redis, sent through asynq,
// tells a worker to look at that row, and may be lost or repeated at any moment.
//
// # One task, from enqueue to end
//
// Each step names the group of files that does it.
//
//  1. enqueue*: a request is checked and inserted as a READY row, in its creator's transaction (tx*).
//  2. dispatch.go: once the row has committed and is due, a message goes to the task's queue (queue.go).
//  3. worker*: a worker that has a free slot receives the message, and shares its slots fairly between runs. It claims
//     the task with a guarded UPDATE, which makes the row RUNNING and stores the attempt's id as the task's token.
//  4. attempt*: the handler runs, and the worker renews the attempt's lease. The handler's writes, its child tasks and the
//     task's new status commit together. After a failure or a snooze, the task goes back to step 2 unless no retry is left
//     (attempt_retry.go).
//  5. network*: an attempt that waits for another server trades its slot for a wait slot. If none is free, the task is
//     parked until a worker has room, and then goes back to step 2.
//  6. run*: the task's end is added to its run, which is a group of tasks and all that they spawn.
//
// Three groups stand beside this path. recover* expires the leases of dead workers, sends lost messages again and purges
// stale ones. await* lets a command wait for a run, and do the run's tasks itself while no worker is alive. asynq* adapts
// asynq, and only asynq_keys.go knows its private keys and scripts.
//
// # Invariants
//
//   - An attempt commits only while its id is the task's token. That check is an UPDATE in the same transaction.
//   - A transaction that locks both a run's row and a task's row locks the run first.
//   - A run ends in the transaction that ends its last task.
//   - No lock outlives a lease. An attempt's session is ended by its name, and any other session when it waits for its client.
package engine
