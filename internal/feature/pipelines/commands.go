package pipelines

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

type commands struct {
	*cli.App
	Pipelines *pipeline.Service
}

func (a commands) add() {
	a.AddColours(cli.Colours{"copying": cli.Cyan, "copied": cli.Green, "following": cli.Green, "stopped": cli.Red})
	a.Add(cli.ServeGroup, a.pipeline())
	a.AddUnder("rejected", a.rejectedReplay())
}

func (a commands) pipeline() *cobra.Command {
	resync := &cobra.Command{
		Use: "resync PIPELINE", Short: "Copy a pipeline's tables anew, and go on from there", Args: cli.TakesArgs(1, 1),
		Example: "  sluice pipeline resync leads --table orders",
	}
	tables := resync.Flags().StringArray("table", nil, "only the table `NAME`; repeat the flag for several")
	a.StartsRun(resync, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Pipelines.StartResync(ctx, a.Actor, args[0], *tables)
	})
	return cli.Parent("pipeline", "Look at pipelines, and copy their tables anew", a.pipelineList(), a.pipelineShow(), resync)
}

func (a commands) pipelineList() *cobra.Command {
	var request paging.Request
	command := &cobra.Command{
		Use: "list", Short: "List pipelines, with their counters and their lag", Args: cli.TakesArgs(0, 0),
		RunE: a.Connected(func(ctx context.Context, _ []string) error {
			read := func() ([]pipeline.Status, error) { return a.Pipelines.List(ctx, a.Actor, request) }
			return cli.ShowList(a.App, "pipelines", &request, read, func(p *cli.Page, all []pipeline.Status) {
				rows := make([][]any, len(all))
				for i, s := range all {
					rows[i] = []any{s.Name, s.Source, cli.Status(cmp.Or(s.LastRun, &models.Run{}).Status), len(s.Tables), s.Stopped(), s.Read, s.Waiting, lag(s.Lag)}
				}
				p.Table("NAME SOURCE RUN TABLES STOPPED READ WAITING LAG", rows)
			})
		}),
	}
	a.LimitFlag(command, &request.Limit)
	return command
}

func (a commands) pipelineShow() *cobra.Command {
	return &cobra.Command{
		Use: "show PIPELINE", Short: "Show a pipeline's counters and its lag, by table", Args: cli.TakesArgs(1, 1),
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			status, err := a.Pipelines.Show(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(status, func(p *cli.Page) { drawPipeline(p, status) })
		}),
	}
}

func drawPipeline(p *cli.Page, s pipeline.Status) {
	p.Line("pipeline/" + s.Name)
	p.Field("source", s.Source)
	p.Field("target", cmp.Or(s.Target, "Sluice's own database")+", schema "+s.Schema)
	p.Field("mode", s.Mode)
	p.Field("position", s.Position)
	p.Field("reported", s.Reported)
	if s.LastRun != nil {
		p.Field("last run", string(s.LastRun.Status)+", "+s.LastRun.ID)
	}
	for _, warning := range s.Warnings {
		p.Field("warning", warning)
	}
	var rows [][]any
	for _, t := range s.Tables {
		rows = append(rows, []any{
			t.To, cmp.Or(t.From, "(query)"), cli.Status(t.State), t.Read, t.Inserted, t.Updated, t.Deleted, t.Rejected, t.Waiting,
			humanize.Bytes(uint64(t.Bytes)), lag(t.Lag), //nolint:gosec // a size
		})
	}
	p.Line()
	p.Table("TABLE FROM STATE READ INSERTED UPDATED DELETED REJECTED WAITING BYTES LAG", rows)
	for _, t := range s.Tables {
		if t.Detail != "" {
			p.Text("", "\n"+t.From+" has stopped: "+t.Detail+"\n`sluice pipeline resync "+s.Name+" --table "+t.To+"` copies it anew.")
		}
	}
}

func lag(seconds *float64) cli.Duration {
	if seconds == nil {
		return "-"
	}
	return cli.Duration(timing.FormatSeconds(*seconds))
}

func (a commands) rejectedReplay() *cobra.Command {
	command := &cobra.Command{Use: "replay [pipeline/NAME]", Short: "Offer a pipeline's rejected rows to its target again", Args: cli.TakesArgs(0, 1)}
	return a.StartsRun(command, func(ctx context.Context, names []string) (_ *models.Run, err error) {
		if len(names) == 0 {
			names, err = a.Pipelines.Waiting(ctx, a.Actor, "")
		}
		switch {
		case err != nil:
			return nil, err
		case len(names) == 0:
			return nil, fault.NotFound.New("no pipeline has rejected rows; those of files are exported, mended and imported")
		case len(names) > 1:
			return nil, fault.Usage.New("name one of the pipelines that have rejected rows: %s", cli.JoinWords(names))
		}
		return a.Pipelines.StartReplay(ctx, a.Actor, names[0])
	})
}
