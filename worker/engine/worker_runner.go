package engine

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/models"
)

// runner claims and runs the tasks that it is given, and recovers the tasks of dead workers. A worker feeds it from Redis, and a
// waiting command from PostgreSQL.
type runner struct {
	*Engine
	id         string
	inline     bool // it belongs to a waiting command, so the tasks that its attempts spawn get no message
	slots      *semaphore.Weighted
	querySlots *semaphore.Weighted // see withQuerySlot
	prefetch   *prefetcher
	taking     sync.RWMutex // read-locked during each take, so that stop can wait for them all
	leases     *leases
	claims     batcher[*claim]
	ends       batcher[*attempt]
	due        Signal // a task may have come due

	waitSlots *waitSlots
	anyParked atomic.Bool // the last wakeParked found parked tasks

	// A runner stops in three steps. Continuous attempts end when the shutdown begins, and the others when the grace ends. The
	// runner then lives on until their ends are recorded.
	untilShutdown  context.Context //nolint:containedctx // see above
	untilGraceEnds context.Context //nolint:containedctx // see above
	untilStopped   context.Context //nolint:containedctx // see above
	endGrace       context.CancelCauseFunc
	beginShutdown  context.CancelFunc
	halt           context.CancelFunc
	loops          sync.WaitGroup
}

func (e *Engine) newRunner(ctx context.Context, quiet bool) *runner {
	r := &runner{
		Engine: e, id: processID(), inline: quiet, due: NewSignal(),
		slots:      semaphore.NewWeighted(int64(e.Concurrency)),
		querySlots: semaphore.NewWeighted(int64(e.Concurrency)),
		prefetch:   &prefetcher{slots: e.Concurrency, room: NewSignal()},
		leases:     &leases{Engine: e, held: map[*attempt]time.Time{}},

		waitSlots: newWaitSlots(e.Concurrency),
	}
	r.untilStopped, r.halt = context.WithCancel(context.WithoutCancel(ctx))
	r.untilGraceEnds, r.endGrace = context.WithCancelCause(r.untilStopped)
	r.untilShutdown, r.beginShutdown = context.WithCancel(r.untilStopped)
	r.claims.delay, r.ends.delay = r.prefetch.awaitBatch, r.prefetch.awaitBatch
	// If a batch fails or skips an item, that item's caller tries again alone.
	r.claims.do = func(claims []*claim) { _ = r.claim(r.untilStopped, claims, claimInBatch, false) }
	r.ends.do = func(attempts []*attempt) { _ = r.finishAll(r.untilStopped, attempts) }
	return r
}

func (e *Engine) startRunner(ctx context.Context, quiet bool) *runner {
	r := e.newRunner(ctx, quiet)
	r.loops.Go(func() { r.leases.run(r.untilStopped) })
	r.loops.Go(func() {
		e.Every(r.untilStopped, "expire leases", expireInterval, nil, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, e.Lease) // a cut connection may never answer
			defer cancel()
			expired, err := e.expire(ctx)
			if expired > 0 {
				r.due.Raise()
			}
			return err
		})
	})
	return r
}

// withQuerySlot bounds the statements that tasks without a slot send outside a batch. A worker may hold hundreds of such tasks,
// and each would ask for a connection.
func (r *runner) withQuerySlot(ctx context.Context, ask func() error) error {
	if err := r.querySlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.querySlots.Release(1)
	return ask()
}

// stop gives the running attempts a grace, hands back the tasks of those that need longer, and ends the loops. The
// context under which tasks are taken must have ended.
func (r *runner) stop(grace time.Duration) {
	r.beginShutdown()
	interrupt := time.AfterFunc(grace, func() { r.endGrace(errShutdown) })
	defer interrupt.Stop()
	giveUp := time.AfterFunc(grace+2*abandonTimeout, r.halt) // if PostgreSQL is down, the leases run out instead
	defer giveUp.Stop()
	r.taking.Lock()
	defer r.taking.Unlock()
	r.halt()
	r.loops.Wait()
}

// processID returns a name for this process that shows people its host and pid.
func processID() string {
	host, _ := os.Hostname() // the rest is unique without it
	id := models.NewID()
	return fmt.Sprintf("%s:%d:%s", host, os.Getpid(), id[len(id)-5:])
}

// addSlotless changes the number of attempts that do not count against the worker's concurrency.
func (r *runner) addSlotless(by int) {
	r.prefetch.addSlotless(by)
	if r.inline && by > 0 {
		r.due.Raise() // so that a waiting command starts another task
	}
}
