package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/core/lineage"
)

func (a lineageCommands) lineage() *cobra.Command {
	return &cobra.Command{
		Use: "lineage [KIND/NAME|TABLE|CONNECTION:TABLE]", Short: "Show what is upstream and downstream of a resource or a table; without one, every edge",
		Args:    TakesArgs(0, 1),
		Example: "  sluice lineage audience/recent-leads\n  sluice lineage job\n  sluice lineage crm:leads",
		RunE: a.Connected(func(ctx context.Context, args []string) error {
			l, err := a.Lineage.Of(ctx, a.Actor, OptionalArg(args))
			if err != nil {
				return err
			}
			if l.Node == nil {
				defer a.NoteListed("edges", len(l.Edges), 0)
			}
			return a.Show(l, func(p *Page) { p.lineage(l) })
		}),
	}
}

func (p *Page) lineage(l *lineage.Lineage) {
	if l.Node == nil {
		rows := make([][]any, len(l.Edges))
		for i, e := range l.Edges {
			rows[i] = []any{e.From, e.To, e.Link}
		}
		p.Table("FROM TO LINK", rows)
	} else {
		p.Line(l.Node.ID)
		p.tree("upstream", "← ", l, l.Upstream, func(e lineage.Edge) (string, string) { return e.To, e.From })
		p.tree("downstream", "→ ", l, l.Downstream, func(e lineage.Edge) (string, string) { return e.From, e.To })
	}
	if len(l.Unparsed) > 0 {
		p.Line()
		p.Line("This SQL could not be parsed, so edges may be missing:")
	}
	for _, u := range l.Unparsed {
		p.Text("  ", fmt.Sprintf("%s, line %d: %s\n    %s", u.Resource, u.Line, u.Reason, u.SQL))
	}
}

// tree shows each node once, under the nearest that it has an edge with.
func (p *Page) tree(title, arrow string, l *lineage.Lineage, nodes []lineage.Node, ends func(lineage.Edge) (near, far string)) {
	if p.Line(); len(nodes) == 0 {
		p.Line("nothing is", title)
		return
	}
	p.Line(title)
	left, beyond, children := map[string]bool{}, map[string][]string{}, map[string][]string{}
	for _, n := range nodes {
		left[n.ID] = true
	}
	for _, e := range l.Edges {
		near, far := ends(e)
		beyond[near] = append(beyond[near], far)
	}
	for _, n := range slices.Concat([]lineage.Node{*l.Node}, nodes) {
		for _, far := range beyond[n.ID] {
			if left[far] {
				left[far], children[n.ID] = false, append(children[n.ID], far)
			}
		}
	}
	var branch func(id, indent string)
	branch = func(id, indent string) {
		for _, child := range children[id] {
			p.Text(indent, arrow+child)
			branch(child, indent+"  ")
		}
	}
	branch(l.Node.ID, "  ")
}

type lineageCommands struct {
	*App
	Lineage *lineage.Service
}

// LineageCommands adds the command lineage.
func LineageCommands(a *App, lineages *lineage.Service) {
	a.Add(ExplainGroup, lineageCommands{a, lineages}.lineage())
}
