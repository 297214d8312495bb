package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/models"
)

func (a *app) retract() *cobra.Command {
	command := &cobra.Command{
		Use: "retract URI_PREFIX", Short: "Take out the sources under a URI, and recompute the rows that they touched", Args: takes(1, 1),
		Example: "  sluice retract data://alpha@ --dry-run\n  sluice retract data://alpha@github.com/alpha/data/2025/03-01/ --yes",
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	dryRun := command.Flags().Bool("dry-run", false, "only show the impact, and change nothing")
	retract := a.starts(command, func(ctx context.Context, args []string) (*models.Run, error) {
		impact, err := a.Archives.Impact(ctx, a.actor, args[0])
		if err != nil {
			return nil, err
		}
		p := &page{out: bufio.NewWriter(os.Stdout), colours: colourful(os.Stdout)}
		if a.json {
			p = &page{out: bufio.NewWriter(a.stderr)}
		}
		p.impact(impact)
		p.say()
		if err := p.out.Flush(); err != nil {
			return nil, err
		}
		if !*yes && !a.confirm(ctx, "Retract these?") {
			return nil, errors.New("nothing was retracted: answer y, or give --yes")
		}
		return a.Archives.Retract(ctx, a.actor, args[0])
	}).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !*dryRun {
			return retract(command, args)
		}
		return a.connected(func(ctx context.Context, args []string) error {
			impact, err := a.Archives.Impact(ctx, a.actor, args[0])
			if err != nil {
				return err
			}
			return a.show(impact, func(p *page) { p.impact(impact) })
		})(command, args)
	}
	return command
}

func (p *page) impact(i *archive.Impact) {
	p.say("Retracting", i.Prefix)
	p.field("from", list(i.Contributors))
	p.field("files", i.Files)
	p.field("stops", amounts(amount{i.Pending, "syncs or downloads that have not ended"}))
	var rows [][]any
	for _, share := range i.Tables {
		rows = append(rows, []any{share.Table, share.SourceRows, share.Recomputed, share.Removed})
	}
	p.say()
	p.columns([]string{"TABLE", "SOURCE ROWS", "KEYS RECOMPUTED", "KEYS REMOVED"}, rows)
}

// confirm asks a question. The end of the input, and an interrupt, are a no.
func (a *app) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(a.stderr, question+" [y/N] ")
	answer := make(chan string, 1)
	go func() {
		typed, _ := bufio.NewReader(os.Stdin).ReadString('\n') // what came before an error is the answer
		answer <- strings.ToLower(strings.TrimSpace(typed))
	}()
	select {
	case typed := <-answer:
		if !interactive(os.Stdin) {
			fmt.Fprintln(a.stderr)
		}
		return slices.Contains([]string{"y", "yes"}, typed)
	case <-ctx.Done():
		return false
	}
}
