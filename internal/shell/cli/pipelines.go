package cli

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/readable"
	"github.com/sluice/sluice/models"
)

func (a *app) pipeline() *cobra.Command {
	resync := &cobra.Command{
		Use: "resync PIPELINE", Short: "Copy a pipeline's tables anew, and go on from there", Args: takes(1, 1),
		Example: "  sluice pipeline resync leads --table orders",
	}
	tables := resync.Flags().StringArray("table", nil, "only the table `NAME`; repeat the flag for several")
	a.starts(resync, func(ctx context.Context, args []string) (*models.Run, error) {
		return a.Pipelines.StartResync(ctx, a.actor, args[0], *tables)
	})
	return family("pipeline", "Look at pipelines, and copy their tables anew", a.pipelineList(), a.pipelineShow(), resync)
}

func (a *app) pipelineList() *cobra.Command {
	var request paging.Request
	command := &cobra.Command{
		Use: "list", Short: "List pipelines, with their counters and their lag", Args: takes(0, 0),
		RunE: a.connected(func(ctx context.Context, _ []string) error {
			read := func() ([]pipeline.Status, error) { return a.Pipelines.List(ctx, a.actor, request) }
			return showList(a, "pipelines", &request, read, func(p *page, all []pipeline.Status) {
				rows := make([][]any, len(all))
				for i, s := range all {
					rows[i] = []any{s.Name, s.Source, state(cmp.Or(s.LastRun, &models.Run{}).Status), len(s.Tables), s.Stopped(), s.Read, s.Waiting, lag(s.Lag)}
				}
				p.table("NAME SOURCE RUN TABLES STOPPED READ WAITING LAG", rows)
			})
		}),
	}
	a.limitFlag(command, &request.Limit)
	return command
}

func (a *app) pipelineShow() *cobra.Command {
	return &cobra.Command{
		Use: "show PIPELINE", Short: "Show a pipeline's counters and its lag, by table", Args: takes(1, 1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			status, err := a.Pipelines.Show(ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(status, func(p *page) { p.pipeline(status) })
		}),
	}
}

func (p *page) pipeline(s pipeline.Status) {
	p.say("pipeline/" + s.Name)
	p.field("source", s.Source)
	p.field("target", cmp.Or(s.Target, "Sluice's own database")+", schema "+s.Schema)
	p.field("mode", s.Mode)
	p.field("position", s.Position)
	p.field("reported", s.Reported)
	if s.LastRun != nil {
		p.field("last run", string(s.LastRun.Status)+", "+s.LastRun.ID)
	}
	for _, warning := range s.Warnings {
		p.field("warning", warning)
	}
	var rows [][]any
	for _, t := range s.Tables {
		rows = append(rows, []any{
			t.To, cmp.Or(t.From, "(query)"), state(t.State), t.Read, t.Inserted, t.Updated, t.Deleted, t.Rejected, t.Waiting,
			humanize.Bytes(uint64(t.Bytes)), lag(t.Lag), //nolint:gosec // a size
		})
	}
	p.say()
	p.table("TABLE FROM STATE READ INSERTED UPDATED DELETED REJECTED WAITING BYTES LAG", rows)
	for _, t := range s.Tables {
		if t.Detail != "" {
			p.text("", "\n"+t.From+" has stopped: "+t.Detail+"\n`sluice pipeline resync "+s.Name+" --table "+t.To+"` copies it anew.")
		}
	}
}

func lag(seconds *float64) length {
	if seconds == nil {
		return "-"
	}
	return length(readable.Seconds(*seconds))
}
