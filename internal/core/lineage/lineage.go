// Package lineage says where data comes from and where it goes. It stores nothing: the graph is derived from the resources
// as they are, by each kind's trace and by the SQL parsers of PostgreSQL and of TiDB.
package lineage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/migrations"
)

// Service has the operations of this package.
type Service struct {
	DB        *bun.DB
	Resources *resource.Store
	// Connections gives the URLs, which say what a table's name means. No Connection is opened.
	Connections *connection.Service
	Datasets    *dataset.Service
	Moves       []MoveLister
}

// MoveLister lists the moves of data that a feature has made without a resource, such as by a one-off command.
type MoveLister func(ctx context.Context, db bun.IDB) ([]resource.Move, error)

// Node is a resource, a table or a repository.
type Node struct {
	// ID is kind/name, or a table's name, after its Connection's and a colon where it has one.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Resource says that the node is a resource that has been applied.
	Resource bool `json:"resource"`
	// Distance is the number of edges from the node that was asked for.
	Distance int `json:"distance,omitempty"`
}

// Link is what an edge stands for.
type Link string

// The links.
const (
	Data   Link = "data"
	Uses   Link = "uses" // To names From, as a Connection or a Limit
	Starts Link = "starts"
)

// Edge leads downstream.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	Link Link   `json:"link" enum:"data,uses,starts"`
}

// Unparsed is SQL whose tables are not known, so that the graph may lack edges.
type Unparsed struct {
	Resource string `json:"resource"`
	Line     int    `json:"line"`
	SQL      string `json:"sql"`
	Reason   string `json:"reason"`
}

// Lineage is a node and all that is upstream and downstream of it, or without a node the whole graph.
type Lineage struct {
	Node       *Node  `json:"node,omitempty"`
	Upstream   []Node `json:"upstream" nullable:"false"`
	Downstream []Node `json:"downstream" nullable:"false"`
	// Nodes has each of those once.
	Nodes []Node `json:"nodes" nullable:"false"`
	Edges []Edge `json:"edges" nullable:"false"`
	// Unparsed lists all the SQL that could not be parsed, since any of it might use this node.
	Unparsed []Unparsed `json:"unparsed" nullable:"false"`
}

// Of returns the lineage of kind/name or of a table, or for "" the whole graph.
func (s *Service) Of(ctx context.Context, actor access.Actor, name string) (*Lineage, error) {
	g, err := s.build(ctx, actor, true)
	if err != nil {
		return nil, err
	}
	l := &Lineage{Upstream: []Node{}, Downstream: []Node{}, Nodes: []Node{}, Edges: []Edge{}, Unparsed: g.unparsed}
	if name == "" {
		for _, n := range slices.Concat(slices.Collect(maps.Values(g.nodes)), slices.Collect(maps.Values(g.tables))) {
			l.Nodes = append(l.Nodes, n.Node)
			l.Edges = appendEdges(l.Edges, n.out)
		}
		return l.sorted(), nil
	}
	start := g.find(name)
	if start == nil && slices.Contains(migrations.QualifiedTables(), name) {
		start = g.node(resource.Table("", name))
	}
	if start == nil {
		return nil, fault.NotFound.New("no resource is, reads or writes %s: write kind/name, a table such as job, or CONNECTION:TABLE. "+
			"`sluice lineage` lists all", name)
	}
	above, up := g.walk(start, upstream)
	below, down := g.walk(start, downstream)
	l.Node, l.Upstream, l.Downstream = &start.Node, above, below
	l.Nodes, l.Edges = slices.Concat([]Node{start.Node}, above, below), appendEdges(appendEdges(l.Edges, up), down)
	return l.sorted(), nil
}

func appendEdges(edges []Edge, arcs []*graphEdge) []Edge {
	for _, a := range arcs {
		edges = append(edges, Edge{a.ends[upstream].ID, a.ends[downstream].ID, a.link})
	}
	return edges
}

func (l *Lineage) sorted() *Lineage {
	slices.SortStableFunc(l.Nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(l.Edges, func(a, b Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Link, b.Link))
	})
	l.Nodes, l.Edges = slices.CompactFunc(l.Nodes, func(a, b Node) bool { return a.ID == b.ID }), slices.Compact(l.Edges)
	return l
}

// Breaks returns, for each of some resources, the downstream resources that would lose input if it were deleted.
func (s *Service) Breaks(ctx context.Context, actor access.Actor, refs []string) ([][]string, error) {
	g, err := s.build(ctx, actor, false)
	if err == nil && slices.ContainsFunc(refs, g.leadsToSQL) {
		g, err = s.build(ctx, actor, true)
	}
	if err != nil {
		return nil, err
	}
	broken := make([][]string, len(refs))
	for i, ref := range refs {
		start := g.find(ref)
		if start == nil {
			continue
		}
		for _, gone := range refs { // what a flow starts does without it
			if n := g.find(gone); n != nil {
				n.out = slices.DeleteFunc(n.out, func(a *graphEdge) bool { return a.link == Starts })
			}
		}
		below, _ := g.walk(start, downstream)
		for _, n := range below {
			if n.Resource && !slices.ContainsFunc(refs, func(ref string) bool { return strings.EqualFold(ref, n.ID) }) {
				broken[i] = append(broken[i], n.ID)
			}
		}
	}
	return broken, nil
}

// leadsToSQL reports whether SQL that was left out could add to what is downstream of a resource.
func (g *graph) leadsToSQL(ref string) bool {
	start := g.find(ref)
	if start == nil {
		return false
	}
	below, _ := g.walk(start, downstream)
	return start.unread || slices.ContainsFunc(below, func(n Node) bool { return n.Kind == resource.TablePlace || g.find(n.ID).unread })
}
