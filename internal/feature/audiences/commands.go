package audiences

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

type commands struct {
	*cli.App
	Audiences *audience.Service
}

func (a commands) add() {
	a.AddColours(cli.Colours{"attempted": cli.Yellow, "delivered": cli.Green})
	a.Add(cli.Group{Order: 50, Title: "Act on audiences:"}, a.preview(), a.approve(), a.reject(), a.deliveries())
	a.Complete(cli.Completion{
		Placeholder: "RUN_ID", Commands: []string{"approve", "reject"},
		Query: `select id, resource from sluice.run where id in (` + heldRuns + `) order by create_datetime desc limit 30`,
	})
}

const previewColumns = 5

func (a commands) preview() *cobra.Command {
	return &cobra.Command{
		Use: "preview audience/NAME", Short: "Show what an audience's rule selects now, and its query", Args: cli.TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			name, err := resource.NameOf(audience.KindName, args[0])
			if err != nil {
				return err
			}
			preview, err := a.Audiences.Preview(ctx, a.Actor, name)
			if err != nil {
				return err
			}
			return a.Show(preview, func(p *cli.Page) { drawPreview(p, name, preview) })
		}),
	}
}

func drawPreview(p *cli.Page, name string, preview *audience.Preview) {
	p.Line("audience/"+name, "selects", preview.Count)
	p.Field("skipped", cli.JoinAmounts(cli.Count(preview.Keyless, "without a key")))
	p.Field("query", preview.Text)
	for i, arg := range preview.Args {
		p.Field(fmt.Sprint("$", i+1), cli.Truncate(arg, 200))
	}
	columns, sample := preview.Table(previewColumns)
	rows := make([][]any, len(sample))
	for i, values := range sample {
		for _, value := range values {
			rows[i] = append(rows[i], cli.Truncate(cli.OneLine(value), 36))
		}
	}
	if len(rows) > 0 {
		p.Line()
	}
	p.Columns(append([]string{"KEY"}, columns...), rows)
}

func (a commands) approve() *cobra.Command {
	command := &cobra.Command{Use: "approve RUN_ID", Short: "Act on the diff of an audience's run that was held", Args: cli.TakesArgs(1, 1)}
	return a.StartsRun(command, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Audiences.Approve(ctx, a.Actor, args[0])
	})
}

func (a commands) reject() *cobra.Command {
	return &cobra.Command{
		Use: "reject RUN_ID", Short: "Discard the diff of an audience's run that was held", Args: cli.TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			if err := a.Audiences.Reject(ctx, a.Actor, args[0]); err != nil {
				return err
			}
			report, err := a.Runs.Report(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(report, func(p *cli.Page) { p.Line(report.ID, "is rejected, and nothing was done") })
		}),
	}
}

func (a commands) deliveries() *cobra.Command {
	var filter audience.DeliveryFilter
	command := &cobra.Command{
		Use: "deliveries [audience/NAME [KEY]]", Short: "List what was sent for members, the newest first; for one member, also why", Args: cli.TakesArgs(0, 2),
		Example: `  sluice deliveries audience/recent-leads 1042
  sluice deliveries audience/recent-leads --status failed`,
		RunE: a.Connected(func(ctx context.Context, args []string) (err error) {
			args = append(args, "", "")
			if filter.Audience, err = resource.NameOf(audience.KindName, args[0]); err != nil {
				return err
			}
			if filter.Key, err = cli.ArgOrFlag(args[1], "KEY", filter.Key, "key"); err != nil {
				return err
			}
			read := func() ([]audience.Delivery, error) { return a.Audiences.Deliveries(ctx, a.Actor, filter) }
			if filter.Key != "" {
				return cli.ShowList(a.App, "deliveries", &filter.Request, read, drawDeliveryDetails)
			}
			return cli.ShowList(a.App, "deliveries", &filter.Request, read, func(p *cli.Page, deliveries []audience.Delivery) {
				rows := make([][]any, len(deliveries))
				for i, d := range deliveries {
					rows[i] = []any{d.Sent, d.Audience, cli.Truncate(d.Key, 40), eventOf(d), d.Step, cli.Status(d.Status), d.Attempts, cli.Truncate(cli.OneLine(d.Reply), 60)}
				}
				p.Table("SENT AUDIENCE KEY EVENT STEP STATUS ATTEMPTS REPLY", rows)
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Key, "key", "", "only those for the member `KEY`, in any audience")
	flags.StringVar(&filter.RunID, "run", "", "only those of the run `RUN_ID`")
	flags.Var(cli.ChoiceFlag("STATUS", &filter.Status, audience.DeliveryStatuses()), "status", "only those that are "+fault.ListChoices(audience.DeliveryStatuses()))
	a.LimitFlag(command, &filter.Limit)
	return command
}

func eventOf(d audience.Delivery) string { return strings.TrimPrefix(string(d.Event), "audience.") }

// drawDeliveryDetails prints every field of each delivery, for one member.
func drawDeliveryDetails(p *cli.Page, deliveries []audience.Delivery) {
	for i, d := range deliveries {
		if i > 0 {
			p.Line()
		}
		p.Line(d.Key, eventOf(d), "audience/"+d.Audience+":", d.Step, cli.Status(d.Status))
		p.Field("sent", d.Sent)
		p.Field("attempts", d.Attempts)
		p.Field("reply", d.Reply)
		p.Field("id", d.ID)
		p.Field("run", d.RunID)
		p.Field("rule", cli.Truncate(fmt.Sprintf("%s (version %d)", d.Rule, d.Version), 600))
		p.Field("record", cli.Truncate(string(d.Record), 600))
	}
}
