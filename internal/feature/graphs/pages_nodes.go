package graphs

import (
	"slices"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/shell/console"
)

// How many neighbours a node's page draws at first, and on request.
const fewNeighbours, manyNeighbours = 30, 500

func (p pages) nodesPage(v *console.Visit) error {
	states, err := p.Graphs.States(v.Context, v.Actor)
	if err != nil {
		return err
	}
	nodes, err := p.Graphs.Nodes(v.Context, v.Actor, graph.Filter{Code: v.Form("code"), Name: v.Form("name"), Request: v.Paging()})
	if err != nil {
		return err
	}
	return v.Show("nodes", v.Say("Nodes"), struct {
		console.List[graph.Node]
		States  []graph.State
		Syncing bool
	}{console.ListOf(v, nodes), states, slices.ContainsFunc(states, func(s graph.State) bool { return !s.Settled() })})
}

func (p pages) nodePage(v *console.Visit) error {
	limit := fewNeighbours
	if v.Form("more") != "" {
		limit = manyNeighbours
	}
	node, err := p.Graphs.Neighbourhood(v.Context, v.Actor, v.Request.PathValue("id"), limit)
	if err != nil {
		return err
	}
	return v.Show("node", node.Name, struct {
		*graph.Neighbourhood
		Drawing star
	}{node, drawStar(node)})
}

func (p pages) steerGraphs(v *console.Visit) (err error) {
	switch v.Request.PathValue("verb") {
	case "sync":
		_, err = p.Graphs.StartSync(v.Context, v.Actor)
	case "rebuild":
		_, err = p.Graphs.Rebuild(v.Context, v.Actor)
	default:
		err = console.ErrNoSuchVerb
	}
	return v.RedirectOrFail("/graph/nodes", err)
}
