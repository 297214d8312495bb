package console

import (
	"slices"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
)

// How many neighbours a node's page draws at first, and on request.
const fewNeighbours, manyNeighbours = 30, 500

func nodesPage(v *visit) error {
	states, err := v.Graphs.States(v.ctx, v.actor)
	if err != nil {
		return err
	}
	nodes, err := v.Graphs.Nodes(v.ctx, v.actor, graph.Filter{Code: v.form("code"), Name: v.form("name"), Request: v.page()})
	if err != nil {
		return err
	}
	return v.show("nodes", v.pages.say("Nodes"), struct {
		list[graph.Node]
		States  []graph.State
		Syncing bool
	}{listOf(v, nodes), states, slices.ContainsFunc(states, func(s graph.State) bool { return !s.Settled() })})
}

func nodePage(v *visit) error {
	limit := fewNeighbours
	if v.form("more") != "" {
		limit = manyNeighbours
	}
	node, err := v.Graphs.Neighbourhood(v.ctx, v.actor, v.r.PathValue("id"), limit)
	if err != nil {
		return err
	}
	return v.show("node", node.Name, struct {
		*graph.Neighbourhood
		Drawing star
	}{node, drawStar(node)})
}

func steerGraphs(v *visit) (err error) {
	switch v.r.PathValue("verb") {
	case "sync":
		_, err = v.Graphs.StartSync(v.ctx, v.actor)
	case "rebuild":
		_, err = v.Graphs.Rebuild(v.ctx, v.actor)
	default:
		err = errNoSuchVerb
	}
	return v.then("/graph/nodes", err)
}
