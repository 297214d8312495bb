package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// stalledAfter is how long a run may make no progress before the command says what it is waiting for.
const stalledAfter = 2 * time.Second

// StartsRun makes command start a run, wait for it and print its report.
func (a *App) StartsRun(command *cobra.Command, start func(ctx context.Context, args []string) (*models.Run, error)) *cobra.Command {
	return a.Enqueues(command, func(ctx context.Context, args []string) error {
		run, err := start(ctx, args)
		if err != nil {
			return err
		}
		if run, err = a.await(ctx, run); err != nil {
			return err
		}
		report, err := a.Runs.Report(ctx, a.Actor, run.ID)
		if err != nil {
			return err
		}
		if err := a.Show(report, func(p *Page) { p.report(report) }); err != nil {
			return err
		}
		a.printAdvice(report)
		return cmp.Or(a.finishCaused(ctx), a.RunError(run))
	})
}

// Enqueues adds --detach to a command that creates work. The command fails early if Redis cannot take the work, since that is most
// often a wrong URL.
func (a *App) Enqueues(command *cobra.Command, body func(ctx context.Context, args []string) error) *cobra.Command {
	command.Flags().BoolVar(&a.Detach, "detach", false, "leave the work to the workers, and do not wait for it")
	command.RunE = a.Connected(func(ctx context.Context, args []string) error {
		if err := connect.PingRedis(ctx, a.Redis); err != nil {
			return err
		}
		defer func() {
			if a.awaiter != nil {
				a.awaiter.Close()
			}
		}()
		return body(ctx, args)
	})
	return command
}

// RunError returns the ExitError for a run's status. It is nil if the run succeeded, or with --detach.
func (a *App) RunError(run *models.Run) error {
	switch {
	case a.Detach || run.Status == models.RunSucceeded:
		return nil
	case run.Status == models.RunPartial || run.Status == models.RunHeld:
		return ErrNeedsLook
	default:
		return ErrFailed
	}
}

// await waits for a run to end. With --detach it only warns of what would keep the run from starting.
func (a *App) await(ctx context.Context, run *models.Run) (*models.Run, error) {
	if a.Detach {
		return run, a.WarnOfObstacles(ctx, run.ID, map[string]bool{})
	}
	if run.Status == models.RunQueued {
		a.Note("Waiting for an earlier run of %s.", run.Resource)
	}
	if continuous, _ := a.Engine.Continuous(ctx, run.ID); continuous { // Await reports an outage itself
		a.Note("%s is continuous, so this run has no end. Ctrl-C leaves it to the workers.", run.Resource)
	}
	ended, err := a.WatchRun(ctx, run.ID, run.Resource)
	if err == nil && run.Status == models.RunQueued {
		err = a.noteEarlier(ctx, ended)
	}
	return ended, err
}

// WatchRun shows a run's progress until it has ended.
func (a *App) WatchRun(ctx context.Context, runID, title string) (*models.Run, error) {
	if a.awaiter == nil {
		a.awaiter = a.Engine.NewAwaiter(ctx)
	}
	update, done := a.progressBar(title)
	moved, tally, warned := time.Now(), models.Tally{}, map[string]bool{}
	ended, err := a.awaiter.Await(ctx, runID, func(run *models.Run) {
		update(run)
		if run.Tasks != tally {
			moved, tally = time.Now(), run.Tasks
		} else if time.Since(moved) > stalledAfter {
			moved = time.Now()
			_ = a.WarnOfObstacles(ctx, run.ID, warned) // Await reports an outage itself
		}
	})
	done()
	if ctx.Err() != nil && err != nil {
		return nil, fmt.Errorf("interrupted, and nothing is lost: a worker (`sluice up`) goes on with the run %s, "+
			"and `sluice runs cancel %[1]s` ends it", runID)
	}
	return ended, err
}

// finishCaused waits for the notices and the runs that the command's runs have caused. It is called after the result has been shown,
// so that they do not delay it.
func (a *App) finishCaused(ctx context.Context) error {
	if a.awaiter == nil {
		return nil
	}
	caused, err := a.awaiter.Finish(ctx)
	for _, run := range caused {
		a.Note("It started %s, which is %s: `sluice runs show %s`", run.Resource, run.Status, run.ID)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the run itself has ended, and workers do the rest
	}
	return err
}

// noteEarlier prints how the earlier runs ended that a run waited for, since they may have done its work.
func (a *App) noteEarlier(ctx context.Context, run *models.Run) error {
	filter := runs.Filter{Resource: run.Resource, Until: run.Created, Request: paging.Request{Limit: defaultTableRows}}
	earlier, err := a.Runs.List(ctx, a.Actor, runs.RunFilter{Filter: filter})
	for _, other := range slices.Backward(earlier) {
		if other.Ended.After(run.Created) {
			a.Note("The earlier run ended as %s (%s): `sluice runs show %s`", other.Status, formatTally(other.Tasks), other.ID)
		}
	}
	return err
}

// WarnOfObstacles prints what keeps a run's tasks from starting, such as a paused queue. It skips the warnings in warned, and adds the
// others to it.
func (a *App) WarnOfObstacles(ctx context.Context, runID string, warned map[string]bool) error {
	ctx, cancel := context.WithTimeout(ctx, stalledAfter)
	defer cancel()
	obstacles, err := a.Engine.Obstacles(ctx, runID)
	for _, obstacle := range obstacles {
		var warning string
		switch opens, _ := obstacle.Window.Span(time.Now()); {
		case obstacle.Paused:
			warning = fmt.Sprintf("the queue %s is paused: the work waits for `sluice queue resume`", obstacle.Queue)
		case opens.After(time.Now()):
			warning = fmt.Sprintf("the work waits for its window, %s, which opens at %s", obstacle.Window, opens.Format(time.RFC3339))
		case !obstacle.Unserved:
		case obstacle.Label() != "":
			warning = fmt.Sprintf("no worker with the label %s is alive: the work waits for `sluice worker --label %[1]s`", obstacle.Label())
		case !a.Engine.Handles(obstacle.Type):
			warning = fmt.Sprintf("no worker with a handler for %s is alive: the work waits for one", obstacle.Type)
		case a.Detach:
			warning = noWorker
		}
		if warning != "" && !warned[warning] {
			warned[warning] = true
			a.Note("warning: %s", warning)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil // only advice was lost
	}
	return err
}

const (
	noWorker    = "no worker is alive: the work waits for `sluice up` or `sluice worker`"
	noScheduler = "no scheduler is alive: schedules fire while `sluice up` or `sluice scheduler` runs"
)

// warnIfAbsent prints a warning if no process of a role is alive.
func (a *App) warnIfAbsent(ctx context.Context, role models.ProcessRole, warning string) error {
	processes, err := a.Engine.Processes(ctx)
	if err == nil && !slices.ContainsFunc(processes, func(p models.Process) bool { return p.Role == role }) {
		a.Note("warning: %s", warning)
	}
	return err
}
