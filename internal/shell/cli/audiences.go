package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/models"
)

const previewColumns = 5

func (a *app) preview() *cobra.Command {
	return &cobra.Command{
		Use: "preview audience/NAME", Short: "Show what an audience's rule selects now, and its query", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			name, err := resource.NameOf(audience.KindName, args[0])
			if err != nil {
				return err
			}
			preview, err := a.Audiences.Preview(ctx, a.actor, name)
			if err != nil {
				return err
			}
			return a.show(preview, func(p *page) { p.preview(name, preview) })
		}),
	}
}

func (p *page) preview(name string, preview *audience.Preview) {
	p.say("audience/"+name, "selects", preview.Count)
	p.field("skipped", amounts(amount{preview.Keyless, "without a key"}))
	p.field("query", preview.Text)
	for i, arg := range preview.Args {
		p.field(fmt.Sprint("$", i+1), clip(arg, 200))
	}
	columns, sample := preview.Table(previewColumns)
	rows := make([][]any, len(sample))
	for i, values := range sample {
		for _, value := range values {
			rows[i] = append(rows[i], clip(line(value), 36))
		}
	}
	if len(rows) > 0 {
		p.say()
	}
	p.columns(append([]string{"KEY"}, columns...), rows)
}

func (a *app) approve() *cobra.Command {
	command := &cobra.Command{Use: "approve RUN_ID", Short: "Act on the diff of an audience's run that was held", Args: takes(1, 1)}
	return a.starts(command, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Audiences.Approve(ctx, a.actor, args[0])
	})
}

func (a *app) reject() *cobra.Command {
	return &cobra.Command{
		Use: "reject RUN_ID", Short: "Discard the diff of an audience's run that was held", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if err := a.Audiences.Reject(ctx, a.actor, args[0]); err != nil {
				return err
			}
			report, err := a.Work.Report(ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(report, func(p *page) { p.say(report.ID, "is rejected, and nothing was done") })
		}),
	}
}

func (a *app) deliveries() *cobra.Command {
	var filter audience.DeliveryFilter
	command := &cobra.Command{
		Use: "deliveries [audience/NAME [KEY]]", Short: "List what was sent for members, the newest first; for one member, also why", Args: takes(0, 2),
		Example: `  sluice deliveries audience/recent-leads 1042
  sluice deliveries audience/recent-leads --status failed`,
		RunE: a.connected(func(ctx context.Context, args []string) (err error) {
			args = append(args, "", "")
			if filter.Audience, err = resource.NameOf(audience.KindName, args[0]); err != nil {
				return err
			}
			if filter.Key, err = either(args[1], "KEY", filter.Key, "key"); err != nil {
				return err
			}
			read := func() ([]audience.Delivery, error) { return a.Audiences.Deliveries(ctx, a.actor, filter) }
			if filter.Key != "" {
				return showList(a, "deliveries", &filter.Request, read, (*page).story)
			}
			return showList(a, "deliveries", &filter.Request, read, func(p *page, deliveries []audience.Delivery) {
				rows := make([][]any, len(deliveries))
				for i, d := range deliveries {
					rows[i] = []any{d.Sent, d.Audience, clip(d.Key, 40), eventOf(d), d.Step, state(d.Status), d.Attempts, clip(line(d.Reply), 60)}
				}
				p.table("SENT AUDIENCE KEY EVENT STEP STATUS ATTEMPTS REPLY", rows)
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Key, "key", "", "only those for the member `KEY`, in any audience")
	flags.StringVar(&filter.RunID, "run", "", "only those of the run `RUN_ID`")
	flags.Var(oneOf("STATUS", &filter.Status, models.DeliveryStatuses()), "status", "only those that are "+anyOf(models.DeliveryStatuses()))
	a.limitFlag(command, &filter.Limit)
	return command
}

func eventOf(d audience.Delivery) string { return strings.TrimPrefix(string(d.Event), "audience.") }

// story tells all about each delivery, for one member.
func (p *page) story(deliveries []audience.Delivery) {
	for i, d := range deliveries {
		if i > 0 {
			p.say()
		}
		p.say(d.Key, eventOf(d), "audience/"+d.Audience+":", d.Step, state(d.Status))
		p.field("sent", d.Sent)
		p.field("attempts", d.Attempts)
		p.field("reply", d.Reply)
		p.field("id", d.ID)
		p.field("run", d.RunID)
		p.field("rule", clip(fmt.Sprintf("%s (version %d)", d.Rule, d.Version), 600))
		p.field("record", clip(string(d.Record), 600))
	}
}
