package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
)

func (a scheduleCommands) pause() *cobra.Command {
	return a.steerSchedule("pause KIND/NAME", "Keep a schedule from starting runs", "paused", (*resource.Store).Pause)
}

func (a scheduleCommands) resume() *cobra.Command {
	return a.steerSchedule("resume KIND/NAME", "End the pause of a schedule", "resumed", (*resource.Store).Resume)
}

func (a scheduleCommands) steerSchedule(use, short string, done Status,
	operation func(*resource.Store, context.Context, access.Actor, string) (resource.Changed, error),
) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			changed, err := operation(a.Resources, ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			defer a.warn(changed.Resource, changed.Warnings)
			return a.Show(changed, func(p *Page) {
				p.Line(changed.Resource, done)
				p.next(changed.Next)
			})
		}),
	}
}

func (p *Page) next(times []time.Time) {
	texts := make([]string, len(times))
	for i, t := range times {
		texts[i] = t.Format(time.RFC3339)
	}
	p.Field("next", JoinWords(texts))
}

func (a scheduleCommands) next() *cobra.Command {
	var (
		from  timing.Moment
		count int
	)
	command := &cobra.Command{
		Use: "next KIND/NAME", Short: "Print a schedule's coming fire times", Args: TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			outlook, err := a.Firings.Next(ctx, a.Actor, args[0], from, count)
			if err != nil {
				return err
			}
			defer a.adviseOn(outlook)
			return a.Show(outlook.Times, func(p *Page) {
				for _, t := range outlook.Times {
					p.Line(t.Format(time.RFC3339), t.Format("Mon"))
				}
			})
		}),
	}
	command.Flags().Var(TextFlag("TIME", &from), "from", "print those after this time, or after this day begins, in the schedule's zone (default now)")
	command.Flags().IntVar(&count, "count", 10, "print `N` times")
	return command
}

func (a scheduleCommands) adviseOn(o *firing.Outlook) {
	a.warn(o.Resource, o.Warnings)
	switch rule := o.Schedule; {
	case rule.IsPaused():
		a.Note("warning: %s is paused, and skips its firings until `sluice resume %[1]s`", o.Resource)
	case len(rule.After) > 0 && rule.Timed():
		a.Note("At each it runs only if these have ended: %s.", JoinWords(rule.After))
	case len(rule.After) > 0:
		a.Note("It has no fire times: it runs after %s.", JoinWords(rule.After))
	case len(o.Times) == 0:
		a.Note("It has no more fire times.")
	}
}

func (a scheduleCommands) firings() *cobra.Command {
	var request paging.Request
	command := &cobra.Command{
		Use: "firings [KIND/NAME]", Short: "List a schedule's past firings and why any was skipped; without one, list the schedules", Args: TakesArgs(0, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return a.listSchedules(ctx, request)
			}
			read := func() ([]models.Firing, error) { return a.Firings.Firings(ctx, a.Actor, args[0], request) }
			return showTable(a.App, "firings", &request, read, "FIRED RESULT RUN DETAIL", func(f models.Firing) []any {
				return []any{inZone(f.Fired), resultOf(&f), f.RunID, f.Detail}
			})
		}),
	}
	a.LimitFlag(command, &request.Limit)
	return command
}

// inZone formats a schedule's time in the schedule's zone. A Page would show a time.Time in the installation's.
func inZone(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func resultOf(f *models.Firing) Status {
	if f.Skipped != "" {
		return Status("skipped: " + f.Skipped)
	}
	return Status(f.Status)
}

func (a scheduleCommands) listSchedules(ctx context.Context, request paging.Request) error {
	read := func() ([]firing.Overview, error) { return a.Firings.Schedules(ctx, a.Actor, request) }
	return showTable(a.App, "schedules", &request, read, "RESOURCE SCHEDULE NEXT LAST RESULT", func(s firing.Overview) []any {
		var next any = ""
		if s.Schedule.IsPaused() {
			next = Status("paused")
		} else if len(s.Times) > 0 {
			next = inZone(s.Times[0])
		}
		last := cmp.Or(s.Last, &models.Firing{})
		return []any{s.Resource, s.Schedule, next, inZone(last.Fired), resultOf(last)}
	})
}

func (a scheduleCommands) backfill() *cobra.Command {
	var b firing.Backfill
	command := &cobra.Command{
		Use: "backfill KIND/NAME --from TIME", Short: "Run a range of past fire times, the oldest first", Args: TakesArgs(1, 1),
		Example: "  sluice backfill script/daily --from 2026-03-01 --to 2026-03-31",
		PreRunE: func(*cobra.Command, []string) error {
			if b.From == "" {
				return errors.New("say with --from where the range begins")
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.Var(TextFlag("TIME", &b.From), "from", "the first day or time, in the schedule's zone")
	flags.Var(TextFlag("TIME", &b.To), "to", "the last day or time (default now)")
	flags.BoolVar(&b.Force, "force", false, "also run the times that have had their run, or whose history has been pruned")
	flags.BoolVar(&b.DryRun, "dry-run", false, "only list the fire times")
	ParamFlag(command, &b.Params)
	return a.Enqueues(command, func(ctx context.Context, args []string) error {
		filled, err := a.Firings.Backfill(ctx, a.Actor, args[0], b)
		if err != nil {
			return err
		}
		verdict, err := a.awaitFilled(ctx, filled)
		if err != nil {
			return err
		}
		return cmp.Or(a.Show(filled, func(p *Page) { p.filled(filled) }), a.finishCaused(ctx), verdict)
	})
}

// awaitFilled waits for a backfill's runs, and returns the exit status of the worst.
func (a scheduleCommands) awaitFilled(ctx context.Context, filled []firing.Filled) (verdict, err error) {
	for i, f := range filled {
		if f.RunID == "" || f.Earlier {
			continue
		}
		if a.Detach {
			return nil, a.WarnOfObstacles(ctx, f.RunID, map[string]bool{})
		}
		run, err := a.WatchRun(ctx, f.RunID, fmt.Sprintf("%d of %d", i+1, len(filled)))
		if err != nil {
			return nil, err
		}
		if filled[i].Status = run.Status; !errors.Is(verdict, ErrFailed) {
			verdict = cmp.Or(a.RunError(run), verdict)
		}
	}
	return verdict, nil
}

func (p *Page) filled(filled []firing.Filled) {
	rows := make([][]any, len(filled))
	for i, f := range filled {
		note := ""
		if f.Earlier {
			note = "from before; --force runs it again"
		}
		rows[i] = []any{f.Fired.Format(time.RFC3339), cmp.Or(Status(f.Status), "would run"), f.RunID, note}
	}
	p.Table("FIRED STATUS RUN NOTE", rows)
}

type scheduleCommands struct {
	*App
	Firings   *firing.Service
	Calendars *calendar.Service
}

// ScheduleCommands adds the commands for schedules and calendars.
func ScheduleCommands(app *App, firings *firing.Service, calendars *calendar.Service) {
	a := scheduleCommands{app, firings, calendars}
	a.Add(ScheduleGroup, a.next(), a.firings(), a.pause(), a.resume(), a.backfill(), a.calendar())
}
