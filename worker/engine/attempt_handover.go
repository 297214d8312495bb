package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
)

// Any worker may take a task that was handed over once this has passed, as it does if its own worker has died.
const handOverDelay = 3 * time.Second

// handOver is a task that its parent's worker does next, and what the parent has left it in memory.
type handOver struct {
	id    string
	value any
}

// HandOver spawns a task from Finish that this worker then starts at once, in the same slot, and that finds value in
// HandedTo. It is an ordinary task, and must be able to do without: another attempt at it gets nothing.
func HandOver(tx worker.Tx, request worker.Request, value any) {
	own := tx.(*attemptTx) //nolint:errcheck // a task gives no other
	request.Delay = handOverDelay
	own.Spawn(request)
	own.handedTo, own.handed = len(own.spawned)-1, value
}

// HandedTo returns what the task's parent has left it, if this attempt has it.
func HandedTo[T any](task worker.Task) (value T, found bool) {
	value, found = task.(*attempt).handed.(T)
	return value, found
}

// runChain makes an attempt at a task, and at those that it hands over to. It releases the slots that it is given.
func (r *runner) runChain(ctx context.Context, task *models.Task, slots int64) {
	var handed any
	for {
		next, vacated := r.attempt(task, handed, slots)
		if vacated {
			if slots = 1; next == nil || !r.acquireSoon(ctx) {
				return
			}
		}
		if task = nil; next != nil {
			task, handed = r.claimOne(ctx, &claim{id: next.id, early: true}, false), next.value
		}
		if task == nil {
			r.slots.Release(slots)
			return
		}
	}
}
