package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/readable"
	"github.com/sluice/sluice/models"
)

func (a *app) runs() *cobra.Command {
	retry := &cobra.Command{Use: "retry RUN_ID", Short: "Try again, in a new run, the tasks that failed or were cancelled", Args: takes(1, 1)}
	return family("runs", "Look at, cancel and retry runs", a.runsList(), a.runsShow(), a.runsLogs(),
		a.cancel("cancel RUN_ID", "Cancel what a run has not done yet", (*work.Service).CancelRun),
		a.starts(retry, func(ctx context.Context, args []string) (*models.Run, error) {
			return a.Work.RetryRun(ctx, a.actor, args[0])
		}))
}

func (a *app) runsList() *cobra.Command {
	var filter work.RunFilter
	command := &cobra.Command{
		Use: "list [KIND/NAME]", Short: "List runs, the newest first", Args: takes(0, 1),
		RunE: a.connected(func(ctx context.Context, args []string) (err error) {
			if filter.Resource, err = either(optional(args), "KIND/NAME", filter.Resource, "resource"); err != nil {
				return err
			}
			read := func() ([]models.Run, error) { return a.Work.Runs(ctx, a.actor, filter) }
			return showList(a, "runs", &filter.Request, read, func(p *page, runs []models.Run) {
				rows := make([][]any, len(runs))
				for i, run := range runs {
					rows[i] = []any{run.ID, run.Resource, state(run.Status), run.Trigger, run.Created, length(readable.Took(run.Created, run.Ended)), tallied(run.Tasks)}
				}
				p.table("ID RESOURCE STATUS TRIGGER STARTED TOOK TASKS", rows)
			})
		}),
	}
	a.filterFlags(command, &filter.Filter)
	command.Flags().Var(oneOf("STATUS", &filter.Status, models.RunStatuses()), "status", "only those that are "+anyOf(models.RunStatuses()))
	return command
}

func (a *app) runsShow() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN_ID", Short: "Show a run's books, and what in it needs a look", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			report, err := a.Work.Report(ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(report, func(p *page) {
				p.report(report)
				p.say()
				p.field("started", report.Created)
				p.field("trigger", fmt.Sprintf("%s, by %s", report.Trigger, report.Actor))
				p.field("cause", report.CauseID)
				if report.ResourceVersion > 0 {
					p.field("version", report.ResourceVersion)
				}
			})
		}),
	}
}

func (a *app) runsLogs() *cobra.Command {
	return &cobra.Command{
		Use: "logs RUN_ID", Short: "Print a run's attempts, with their logs and errors", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			var request paging.Request
			read := func() ([]work.LogEntry, error) { return a.Work.Logs(ctx, a.actor, args[0], request) }
			return showList(a, "attempts yet", &request, read, func(p *page, entries []work.LogEntry) {
				for _, entry := range entries {
					p.attempt(strings.TrimSpace(entry.Type+" "+entry.Summary)+":", entry.Attempt)
				}
			})
		}),
	}
}

func (p *page) attempt(title string, attempt models.Attempt) {
	if attempt.Ended.IsZero() {
		p.say(attempt.Started, title, "attempt", attempt.Number, "is", state("running"), "on", attempt.Worker)
	} else {
		p.say(attempt.Started, title, "attempt", attempt.Number, state(attempt.Result), "after", readable.Took(attempt.Started, attempt.Ended),
			"on", attempt.Worker)
	}
	p.text("    ", attempt.Log)
	p.text("    ", attempt.Error)
}

func (a *app) cancel(use, short string, operation func(*work.Service, context.Context, access.Actor, string) (work.Cancelled, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			cancelled, err := operation(a.Work, ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(cancelled, func(p *page) {
				p.say(cancelled.ID, "cancelled")
				p.field("tasks", cancelled.Tasks)
			})
		}),
	}
}
