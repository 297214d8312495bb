package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const awaitInterval = 50 * time.Millisecond

// Awaiter is a command's wait for its runs.
//
// While no worker is alive it stands in for one: for those runs, the runs that they cause or queue behind, and the
// tasks that the end of any of these causes. It takes their tasks straight from PostgreSQL, since a queue in Redis
// would hand it others too.
type Awaiter struct{ worker *inlineWorker }

// NewAwaiter returns one, which must be closed.
func (e *Engine) NewAwaiter(ctx context.Context) *Awaiter {
	a := &Awaiter{&inlineWorker{runner: e.startRunner(ctx, true), followed: map[string]bool{}, taken: map[string]bool{}}}
	a.worker.accepting, a.worker.stopAccepting = context.WithCancel(ctx)
	return a
}

// Await waits for a run to end, through any outage, and shows it to progress as it goes.
func (a *Awaiter) Await(ctx context.Context, runID string, progress func(*models.Run)) (run *models.Run, err error) {
	a.worker.followed[runID] = true
	var (
		runs     map[string]*models.Run
		gathered time.Time
	)
	err = a.until(ctx, func(ctx context.Context, stop context.CancelCauseFunc) (err error) {
		if time.Since(gathered) < awaitInterval && len(a.worker.inProgress()) > 0 { // each task that ends brings a pass
			return a.worker.startTasks(ctx, runs)
		}
		if runs, _, err = a.worker.loadRuns(ctx); err != nil {
			return err
		}
		gathered = time.Now()
		if run = runs[runID]; run == nil {
			stop(fault.NotFound.New("there is no run %s", runID))
			return nil
		}
		if progress(run); run.Status.Ended() {
			stop(nil)
			return nil
		}
		return a.worker.startTasks(ctx, runs)
	})
	if run != nil && run.Status.Ended() {
		return run, nil
	}
	return run, err
}

// Finish does what the ends of the runs have caused, as far as it can be done soon and no worker is there to do it.
// It returns the runs that they caused.
func (a *Awaiter) Finish(ctx context.Context) (caused []*models.Run, err error) {
	finished := false
	err = a.until(ctx, func(ctx context.Context, stop context.CancelCauseFunc) error {
		idle := len(a.worker.inProgress()) == 0 // first, since what is under way may add to all that is read below
		runs, grew, err := a.worker.loadRuns(ctx)
		if err == nil {
			err = a.worker.startTasks(ctx, runs)
		}
		if err != nil || !idle || grew || len(a.worker.inProgress()) > 0 {
			return err
		}
		if more, err := a.worker.expectsWork(ctx); err != nil || more {
			return err
		}
		caused, finished = startedByEvent(runs), true
		stop(nil)
		return nil
	})
	if finished {
		return caused, nil
	}
	return nil, err
}

// Close hands back the tasks that are under way.
func (a *Awaiter) Close() {
	a.worker.stopAccepting()
	a.worker.stop(0)
	a.worker.takers.Wait()
}

func (a *Awaiter) until(ctx context.Context, pass func(context.Context, context.CancelCauseFunc) error) error {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a.worker.Every(waiting, "reach PostgreSQL", awaitInterval, a.worker.due, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, a.worker.Lease) // a cut connection may never answer
		defer cancel()
		return pass(ctx, stop)
	})
	return context.Cause(waiting)
}
