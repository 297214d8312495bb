package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

func (a *App) runs() *cobra.Command {
	retry := &cobra.Command{Use: "retry RUN_ID", Short: "Try again, in a new run, the tasks that failed or were cancelled", Args: TakesArgs(1, 1)}
	return Parent("runs", "Look at, cancel and retry runs", a.runsList(), a.runsShow(), a.runsLogs(),
		a.cancel("cancel RUN_ID", "Cancel what a run has not done yet", (*runs.Service).CancelRun),
		a.StartsRun(retry, func(ctx context.Context, args []string) (*models.Run, error) {
			return a.Runs.RetryRun(ctx, a.Actor, args[0])
		}))
}

func (a *App) runsList() *cobra.Command {
	var filter runs.RunFilter
	command := &cobra.Command{
		Use: "list [KIND/NAME]", Short: "List runs, the newest first", Args: TakesArgs(0, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) (err error) {
			if filter.Resource, err = ArgOrFlag(OptionalArg(args), "KIND/NAME", filter.Resource, "resource"); err != nil {
				return err
			}
			read := func() ([]models.Run, error) { return a.Runs.List(ctx, a.Actor, filter) }
			return showTable(a, "runs", &filter.Request, read, "ID RESOURCE STATUS TRIGGER STARTED TOOK TASKS", func(run models.Run) []any {
				return []any{run.ID, run.Resource, Status(run.Status), run.Trigger, run.Created, Duration(timing.Took(run.Created, run.Ended)), formatTally(run.Tasks)}
			})
		}),
	}
	a.filterFlags(command, &filter.Filter)
	command.Flags().Var(ChoiceFlag("STATUS", &filter.Status, models.RunStatuses()), "status", "only those that are "+fault.ListChoices(models.RunStatuses()))
	return command
}

func (a *App) runsShow() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN_ID", Short: "Show a run's books, and what in it needs a look", Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			report, err := a.Runs.Report(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(report, func(p *Page) {
				p.report(report)
				p.Line()
				p.Field("started", report.Created)
				p.Field("trigger", fmt.Sprintf("%s, by %s", report.Trigger, report.Actor))
				p.Field("cause", report.CauseID)
				if report.ResourceVersion > 0 {
					p.Field("version", report.ResourceVersion)
				}
			})
		}),
	}
}

func (a *App) runsLogs() *cobra.Command {
	return &cobra.Command{
		Use: "logs RUN_ID", Short: "Print a run's attempts, with their logs and errors", Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			var request paging.Request
			read := func() ([]runs.LogEntry, error) { return a.Runs.Logs(ctx, a.Actor, args[0], request) }
			return ShowList(a, "attempts yet", &request, read, func(p *Page, entries []runs.LogEntry) {
				for _, entry := range entries {
					p.attempt(strings.TrimSpace(entry.Type+" "+entry.Summary)+":", entry.Attempt)
				}
			})
		}),
	}
}

func (p *Page) attempt(title string, attempt models.Attempt) {
	if attempt.Ended.IsZero() {
		p.Line(attempt.Started, title, "attempt", attempt.Number, "is", Status("running"), "on", attempt.Worker)
	} else {
		p.Line(attempt.Started, title, "attempt", attempt.Number, Status(attempt.Result), "after", timing.Took(attempt.Started, attempt.Ended),
			"on", attempt.Worker)
	}
	p.Text("    ", attempt.Log)
	p.Text("    ", attempt.Error)
}

func (a *App) cancel(use, short string, operation func(*runs.Service, context.Context, access.Actor, string) (runs.Cancelled, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			cancelled, err := operation(a.Runs, ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(cancelled, func(p *Page) {
				p.Line(cancelled.ID, "cancelled")
				p.Field("tasks", cancelled.Tasks)
			})
		}),
	}
}
