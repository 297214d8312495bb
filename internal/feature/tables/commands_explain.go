package tables

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/merge"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/cli"
)

const valueWidth = 44

func (a commands) explain() *cobra.Command {
	return &cobra.Command{
		Use: "explain job|company ID", Short: "Show which source gave each value of a row, and why", Args: cli.TakesArgs(2, 2),
		Example: "  sluice explain job job-0000042\n  sluice explain company 'The name of the company'",
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			explain := map[string]func(context.Context, access.Actor, string) (*merge.Explanation, error){
				"job": a.Jobs.Explain, "company": a.Companies.Explain,
			}[strings.ToLower(args[0])]
			if explain == nil {
				return fault.Usage.New("explain takes job or company, not %q", args[0])
			}
			e, err := explain(ctx, a.Actor, args[1])
			if err != nil {
				return err
			}
			return a.Show(e, func(p *cli.Page) { drawExplanation(p, e) })
		}),
	}
}

func drawExplanation(p *cli.Page, e *merge.Explanation) {
	p.Line(e.Type, e.ID)
	if len(e.Sources) == 0 {
		p.Text("  ", "has tags, and no row")
	}
	var sources, columns, lists [][]any
	for _, s := range e.Sources {
		sources = append(sources, []any{rankOf(s.Rank), s.URI, s.Published, s.LostBy})
	}
	for _, d := range e.Columns {
		columns = append(columns, []any{d.Column, claimCell(d.Claim), rankOf(d.Rank), d.Rule})
		for _, lost := range d.Disputed() {
			columns = append(columns, []any{"", claimCell(lost), rankOf(lost.Rank), cli.Status("lost")})
		}
	}
	for _, l := range e.Tags {
		verdict := cli.Status("counts")
		if !l.Counts {
			verdict = "replaced"
		}
		lists = append(lists, []any{cmp.Or(cli.Truncate(strings.Join(l.Tags, ", "), valueWidth), "(none)"), verdict, l.URI, l.Published})
	}
	for _, table := range []struct {
		titles []string
		rows   [][]any
	}{
		{[]string{"RANK", "SOURCE", "PUBLISHED", "LOST TO #1 BY"}, sources},
		{[]string{"COLUMN", "VALUE", "FROM", "RULE"}, columns},
		{[]string{"TAGS", "LIST", "SOURCE", "PUBLISHED"}, lists},
	} {
		if len(table.rows) > 0 {
			p.Line()
			p.Columns(table.titles, table.rows)
		}
	}
}

func rankOf(rank int) string {
	if rank == 0 {
		return "-"
	}
	return fmt.Sprint("#", rank)
}

// claimCell is the cell that shows a claim's value.
func claimCell(c merge.Claim) any {
	if !c.Time.IsZero() {
		return c.Time
	}
	return cmp.Or(cli.Truncate(cli.OneLine(c.Text()), valueWidth), "NULL")
}
