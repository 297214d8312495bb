package engine

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

const awaitInterval = 50 * time.Millisecond

// Awaiter lets a command wait for its runs.
//
// While no worker is alive, it does the tasks of those runs itself. It also does the runs that they cause or queue behind, and the
// tasks that the end of any such run causes. It takes the tasks straight from PostgreSQL, because a queue in Redis would hand it
// other tasks too.
type Awaiter struct{ worker *inlineWorker }

// NewAwaiter returns an Awaiter, which must be closed.
func (e *Engine) NewAwaiter(ctx context.Context) *Awaiter {
	a := &Awaiter{&inlineWorker{runner: e.startRunner(ctx, true), followed: map[string]bool{}, taken: map[string]bool{}}}
	a.worker.accepting, a.worker.stopAccepting = context.WithCancel(ctx)
	return a
}

// Await waits for a run to end, through any outage, and shows it to progress as it goes.
func (a *Awaiter) Await(ctx context.Context, runID string, progress func(*models.Run)) (run *models.Run, err error) {
	a.worker.followed[runID] = true
	var (
		runs   map[string]*models.Run
		loaded time.Time
	)
	err = a.until(ctx, func(ctx context.Context, stop context.CancelCauseFunc) (err error) {
		if time.Since(loaded) < awaitInterval && len(a.worker.inProgress()) > 0 { // every task's end starts a pass, so this limits the reads
			return a.worker.startTasks(ctx, runs)
		}
		if runs, _, err = a.worker.loadRuns(ctx); err != nil {
			return err
		}
		loaded = time.Now()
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

// Finish does the work that the ends of the awaited runs have caused, if it is due soon and no worker is alive to do it. It
// returns the runs that those ends have started.
func (a *Awaiter) Finish(ctx context.Context) (caused []*models.Run, err error) {
	finished := false
	err = a.until(ctx, func(ctx context.Context, stop context.CancelCauseFunc) error {
		idle := len(a.worker.inProgress()) == 0 // read first, because a running task may add to what is read below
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

// Close hands back the tasks that are still running.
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
