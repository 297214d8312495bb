package drill

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/sluice/sluice/worker"
)

// Merging a page twice gives the same rows, and so could hide a repeat. The ledger cannot: each step adds a row.
const (
	ledgerTable = `create table ledger (task_id text, step int); create index on ledger (task_id)`
	ledgerSteps = 3

	openPage  = worker.Type[int]("ledger.open")
	writePage = worker.Type[page]("ledger.write")
)

// page with Freeze has its first attempt freeze its own worker, between two entries.
type page struct{ Freeze bool }

func ledgerHandlers() []worker.Handler {
	return []worker.Handler{openPage.Handler(spawnWriters), writePage.Handler(write)}
}

func spawnWriters(ctx context.Context, task worker.Task, writers int) error {
	return task.Finish(ctx, func(_ context.Context, tx worker.Tx) error {
		for range writers {
			tx.Spawn(writePage.Request(page{}))
		}
		return nil
	})
}

// write ignores the end of its context, as a careless handler does, so that only the token stands in its way.
func write(ctx context.Context, task worker.Task, p page) error {
	ctx = context.WithoutCancel(ctx)
	var step int
	if err := task.Resume(&step); err != nil {
		return err
	}
	entry := func(ctx context.Context, tx worker.Tx) error {
		step++
		tx.Count("entries", 1)
		_, err := tx.ExecContext(ctx, `insert into ledger select ?, ? from pg_sleep(0.03)`, task.ID(), step)
		return err
	}
	for {
		if p.Freeze && task.Attempt() == 1 && step == 1 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may signal itself
		}
		<-time.After(60 * time.Millisecond) // work for a fault to land in, outside the transaction as well as in it
		if step == ledgerSteps-1 {
			return task.Finish(ctx, entry)
		}
		if err := task.Checkpoint(ctx, &step, entry); err != nil {
			return err
		}
	}
}
