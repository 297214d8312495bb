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
	"github.com/sluice/sluice/scheduler/firing"
)

func (a *app) pause() *cobra.Command {
	return a.steerSchedule("pause KIND/NAME", "Keep a schedule from starting runs", "paused", (*resource.Store).Pause)
}

func (a *app) resume() *cobra.Command {
	return a.steerSchedule("resume KIND/NAME", "End the pause of a schedule", "resumed", (*resource.Store).Resume)
}

func (a *app) steerSchedule(use, short string, done state,
	operation func(*resource.Store, context.Context, access.Actor, string) (resource.Changed, error),
) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			changed, err := operation(a.Resources, ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			defer a.warn(changed.Resource, changed.Warnings)
			return a.show(changed, func(p *page) {
				p.say(changed.Resource, done)
				p.next(changed.Next)
			})
		}),
	}
}

func (p *page) next(times []time.Time) {
	texts := make([]string, len(times))
	for i, t := range times {
		texts[i] = t.Format(time.RFC3339)
	}
	p.field("next", list(texts))
}

func (a *app) warn(about string, warnings []string) {
	for _, warning := range warnings {
		a.note("warning: %s: %s", about, warning)
	}
}

func (a *app) next() *cobra.Command {
	var (
		from  timing.Moment
		count int
	)
	command := &cobra.Command{
		Use: "next KIND/NAME", Short: "Print a schedule's coming fire times", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			outlook, err := a.Firings.Next(ctx, a.actor, args[0], from, count)
			if err != nil {
				return err
			}
			defer a.adviseOn(outlook)
			return a.show(outlook.Times, func(p *page) {
				for _, t := range outlook.Times {
					p.say(t.Format(time.RFC3339), t.Format("Mon"))
				}
			})
		}),
	}
	command.Flags().Var(text("TIME", &from), "from", "print those after this time, or after this day begins, in the schedule's zone (default now)")
	command.Flags().IntVar(&count, "count", 10, "print `N` times")
	return command
}

func (a *app) adviseOn(o *firing.Outlook) {
	a.warn(o.Resource, o.Warnings)
	switch rule := o.Schedule; {
	case rule.IsPaused():
		a.note("warning: %s is paused, and skips its firings until `sluice resume %[1]s`", o.Resource)
	case len(rule.After) > 0 && rule.Timed():
		a.note("At each it runs only if these have ended: %s.", list(rule.After))
	case len(rule.After) > 0:
		a.note("It has no fire times: it runs after %s.", list(rule.After))
	case len(o.Times) == 0:
		a.note("It has no more fire times.")
	}
}

func (a *app) firings() *cobra.Command {
	var request paging.Request
	command := &cobra.Command{
		Use: "firings [KIND/NAME]", Short: "List a schedule's past firings and why any was skipped; without one, list the schedules", Args: takes(0, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return a.listSchedules(ctx, request)
			}
			read := func() ([]models.Firing, error) { return a.Firings.Firings(ctx, a.actor, args[0], request) }
			return showList(a, "firings", &request, read, func(p *page, firings []models.Firing) {
				rows := make([][]any, len(firings))
				for i, f := range firings {
					rows[i] = []any{inZone(f.Fired), resultOf(&f), f.RunID, f.Detail}
				}
				p.table("FIRED RESULT RUN DETAIL", rows)
			})
		}),
	}
	a.limitFlag(command, &request.Limit)
	return command
}

// inZone keeps a schedule's time from being shown by this machine's clock.
func inZone(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func resultOf(f *models.Firing) state {
	if f.Skipped != "" {
		return state("skipped: " + f.Skipped)
	}
	return state(f.Status)
}

func (a *app) listSchedules(ctx context.Context, request paging.Request) error {
	read := func() ([]firing.Overview, error) { return a.Firings.Schedules(ctx, a.actor, request) }
	return showList(a, "schedules", &request, read, func(p *page, all []firing.Overview) {
		rows := make([][]any, len(all))
		for i, s := range all {
			var next any = ""
			if s.Schedule.IsPaused() {
				next = state("paused")
			} else if len(s.Times) > 0 {
				next = inZone(s.Times[0])
			}
			last := cmp.Or(s.Last, &models.Firing{})
			rows[i] = []any{s.Resource, s.Schedule, next, inZone(last.Fired), resultOf(last)}
		}
		p.table("RESOURCE SCHEDULE NEXT LAST RESULT", rows)
	})
}

func (a *app) backfill() *cobra.Command {
	var b firing.Backfill
	command := &cobra.Command{
		Use: "backfill KIND/NAME --from TIME", Short: "Run a range of past fire times, the oldest first", Args: takes(1, 1),
		Example: "  sluice backfill script/daily --from 2026-03-01 --to 2026-03-31",
		PreRunE: func(*cobra.Command, []string) error {
			if b.From == "" {
				return errors.New("say with --from where the range begins")
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.Var(text("TIME", &b.From), "from", "the first day or time, in the schedule's zone")
	flags.Var(text("TIME", &b.To), "to", "the last day or time (default now)")
	flags.BoolVar(&b.Force, "force", false, "also run the times that have had their run, or whose history has been pruned")
	flags.BoolVar(&b.DryRun, "dry-run", false, "only list the fire times")
	paramFlag(command, &b.Params)
	return a.enqueues(command, func(ctx context.Context, args []string) error {
		filled, err := a.Firings.Backfill(ctx, a.actor, args[0], b)
		if err != nil {
			return err
		}
		verdict, err := a.awaitFilled(ctx, filled)
		if err != nil {
			return err
		}
		return cmp.Or(a.show(filled, func(p *page) { p.filled(filled) }), a.finishCaused(ctx), verdict)
	})
}

// awaitFilled returns the worst of the runs' verdicts.
func (a *app) awaitFilled(ctx context.Context, filled []firing.Filled) (verdict, err error) {
	for i, f := range filled {
		if f.RunID == "" || f.Earlier {
			continue
		}
		if a.detach {
			return nil, a.warnOfObstacles(ctx, f.RunID, map[string]bool{})
		}
		run, err := a.watch(ctx, f.RunID, fmt.Sprintf("%d of %d", i+1, len(filled)))
		if err != nil {
			return nil, err
		}
		if filled[i].Status = run.Status; !errors.Is(verdict, errFailed) {
			verdict = cmp.Or(a.verdict(run), verdict)
		}
	}
	return verdict, nil
}

func (p *page) filled(filled []firing.Filled) {
	rows := make([][]any, len(filled))
	for i, f := range filled {
		note := ""
		if f.Earlier {
			note = "from before; --force runs it again"
		}
		rows[i] = []any{f.Fired.Format(time.RFC3339), cmp.Or(state(f.Status), "would run"), f.RunID, note}
	}
	p.table("FIRED STATUS RUN NOTE", rows)
}
