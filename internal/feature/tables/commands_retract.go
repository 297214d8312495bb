package tables

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

func (a commands) retract() *cobra.Command {
	command := &cobra.Command{
		Use: "retract URI_PREFIX", Short: "Take out the sources under a URI, and recompute the rows that they touched", Args: cli.TakesArgs(1, 1),
		Example: "  sluice retract data://alpha@ --dry-run\n  sluice retract data://alpha@github.com/alpha/data/2025/03-01/ --yes",
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	dryRun := command.Flags().Bool("dry-run", false, "only show the impact, and change nothing")
	retract := a.StartsRun(command, func(ctx context.Context, args []string) (*models.Run, error) {
		impact, err := a.Archives.Impact(ctx, a.Actor, args[0])
		if err != nil {
			return nil, err
		}
		if err := a.Preview(func(p *cli.Page) { drawImpact(p, impact) }); err != nil {
			return nil, err
		}
		if !*yes && !a.Confirm(ctx, "Retract these?") {
			return nil, errors.New("nothing was retracted: answer y, or give --yes")
		}
		return a.Archives.Retract(ctx, a.Actor, args[0])
	}).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*dryRun {
			return retract(command, args)
		}
		return a.Connected(func(ctx context.Context, args []string) error {
			impact, err := a.Archives.Impact(ctx, a.Actor, args[0])
			if err != nil {
				return err
			}
			return a.Show(impact, func(p *cli.Page) { drawImpact(p, impact) })
		})(command, args)
	}
	return command
}

func drawImpact(p *cli.Page, i *archive.Impact) {
	p.Line("Retracting", i.Prefix)
	p.Field("from", cli.JoinWords(i.Contributors))
	p.Field("files", i.Files)
	p.Field("stops", cli.JoinAmounts(cli.Count(i.Pending, "syncs or downloads that have not ended")))
	var rows [][]any
	for _, share := range i.Tables {
		rows = append(rows, []any{share.Table, share.SourceRows, share.Recomputed, share.Removed})
	}
	p.Line()
	p.Columns([]string{"TABLE", "SOURCE ROWS", "KEYS RECOMPUTED", "KEYS REMOVED"}, rows)
}
