package lineage

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/migrations"
)

// The two ends of an edge, and the two ways to walk.
const (
	upstream = iota
	downstream
)

type node struct {
	Node
	in, out []*graphEdge
	// unread says that it has SQL that was left out.
	unread bool
}

// graphEdge is an edge of the graph. If it is part of a resource's move, it has the number of that move, from 1, at that resource's
// end.
type graphEdge struct {
	ends  [2]*node
	moves [2]int
	link  Link
}

type graph struct {
	names    *names
	nodes    map[string]*node // all but the tables, by their ids in lower case
	tables   map[tableKey]*node
	builtins []*dataset.Builtin
	unparsed []Unparsed
}

func (g *graph) node(p resource.Place) *node {
	if p.Kind == resource.TablePlace {
		return g.table(p)
	}
	id := p.Kind + "/" + p.Name
	n := g.nodes[strings.ToLower(id)]
	if n == nil {
		n = &node{Node: Node{ID: id, Kind: p.Kind}}
		g.nodes[strings.ToLower(id)] = n
		for _, builtin := range g.builtins { // it has no resource to say which table it reads
			if strings.EqualFold(id, dataset.KindName+"/"+builtin.Name) {
				g.join(g.node(resource.Table("", builtin.Table)), n, Data, 0, 0)
			}
		}
	}
	return n
}

// table gives a table that is reached through several Connections the shortest of its ids.
func (g *graph) table(p resource.Place) *node {
	key, id := g.names.identify(p)
	if p.Connection != "" {
		id = p.Connection + ":" + id
	}
	n := g.tables[key]
	if n == nil {
		n = &node{Node: Node{ID: id, Kind: p.Kind}}
		g.tables[key] = n
	}
	if cmp.Or(cmp.Compare(len(id), len(n.ID)), cmp.Compare(strings.ToLower(id), strings.ToLower(n.ID))) < 0 {
		n.ID = id
	}
	return n
}

// find returns the node of a name, which may be any spelling of a table.
func (g *graph) find(name string) *node {
	name = strings.ToLower(strings.TrimSpace(name))
	on, table, found := strings.Cut(name, ":")
	if !found {
		on, table = "", name
	}
	key, _ := g.names.identify(resource.Table(on, table))
	return cmp.Or(g.nodes[name], g.tables[key], g.tables[g.names.key("", connection.Workspace, name)], g.nodes[resource.RepositoryPlace+"/"+name])
}

func (*graph) join(from, to *node, link Link, fromMove, toMove int) {
	a := &graphEdge{[2]*node{from, to}, [2]int{fromMove, toMove}, link}
	from.out, to.in = append(from.out, a), append(to.in, a)
}

// build derives the graph. It parses SQL only if withSQL is set, because loading PostgreSQL's parser takes two seconds.
func (s *Service) build(ctx context.Context, actor access.Actor, withSQL bool) (*graph, error) {
	traces, err := s.Resources.Traces(ctx, actor)
	if err != nil {
		return nil, err
	}
	locations, err := s.locations(ctx, traces)
	if err != nil {
		return nil, err
	}
	g := &graph{names: &names{locations, map[tableKey]bool{}}, nodes: map[string]*node{}, tables: map[tableKey]*node{}, unparsed: []Unparsed{}}
	if g.builtins, err = s.Datasets.Builtins(ctx, s.DB); err != nil {
		return nil, err
	}
	for _, t := range traces { // first, so that each is spelled as it was applied
		own := g.node(resource.Named(t.Kind, t.Name))
		own.Resource, own.unread = true, !withSQL && t.SQL != nil
	}
	for _, table := range migrations.RecordTables() {
		g.names.learn(resource.Table("", table))
	}
	queries := make([][]parsed, len(traces))
	for i, t := range traces {
		for _, move := range t.Moves {
			g.names.learn(slices.Concat(move.From, move.To)...)
		}
		if withSQL {
			queries[i] = g.read(t)
		}
	}
	for i, t := range traces {
		for _, query := range queries[i] {
			moves := query.moves(g.names)
			if moves == nil {
				moves = []resource.Move{{}}
			}
			for _, move := range moves {
				t.Moves = append(t.Moves, resource.Move{From: slices.Concat(move.From, query.From), To: slices.Concat(move.To, query.To)})
			}
		}
		g.add(t)
	}
	g.unparsed = append(g.unparsed, g.names.undecided()...)
	return g, s.addMoves(ctx, g)
}

// read parses a resource's SQL, and learns the names in it.
func (g *graph) read(t resource.Traced) (queries []parsed) {
	for _, sql := range t.SQL {
		dialect := statement.Postgres
		if g.names.locations[strings.ToLower(sql.Connection)].driver == connection.MySQL {
			dialect = statement.MySQL
		}
		query, unparsed := parse(dialect, sql)
		for _, u := range unparsed {
			u.Resource = t.Ref()
			g.unparsed = append(g.unparsed, u)
		}
		g.names.learn(query.spellings()...)
		queries = append(queries, query)
	}
	return queries
}

func (g *graph) add(t resource.Traced) {
	own, moved := g.node(resource.Named(t.Kind, t.Name)), map[*node]bool{}
	for i, move := range t.Moves {
		for _, place := range g.names.several(move.From) {
			moved[g.node(place)] = true
			g.join(g.node(place), own, Data, 0, i+1)
		}
		for _, place := range move.To {
			moved[g.node(place)] = true
			g.join(own, g.node(place), Data, i+1, 0)
		}
	}
	for _, ref := range t.Refs {
		switch other := g.nodes[ref]; {
		case other == nil || moved[other]:
		case slices.Contains(t.Starts, ref):
			g.join(own, other, Starts, 0, 0)
		default:
			g.join(other, own, Uses, 0, 0)
		}
	}
}

// addMoves adds the moves that commands have made. Where a resource reads the same place, its trace says more.
func (s *Service) addMoves(ctx context.Context, g *graph) error {
	for _, list := range s.Moves {
		moves, err := list(ctx, s.DB)
		if err != nil {
			return err
		}
		for _, move := range moves {
			for _, place := range move.From {
				from := g.node(place)
				if slices.ContainsFunc(from.out, func(a *graphEdge) bool { return a.ends[downstream].Resource }) {
					continue
				}
				for _, to := range move.To {
					g.join(from, g.node(to), Data, 0, 0)
				}
			}
		}
	}
	return nil
}

// walk returns what is upstream or downstream of a node, the nearest first. Data that enters a resource by one move leaves it only by
// the same move.
func (*graph) walk(start *node, way int) (reached []Node, arcs []*graphEdge) {
	type stop struct {
		*node
		move int
	}
	reached = []Node{}
	listed, seen := map[*node]bool{start: true}, map[stop]bool{{start, 0}: true}
	for distance, front := 1, []stop{{start, 0}}; len(front) > 0; distance++ {
		var next []stop
		for _, at := range front {
			for _, a := range [2][]*graphEdge{at.in, at.out}[way] {
				if move := a.moves[1-way]; at.move != 0 && move != 0 && move != at.move {
					continue
				}
				arcs = append(arcs, a)
				to := stop{a.ends[way], a.moves[way]}
				if !listed[to.node] {
					listed[to.node], reached = true, append(reached, Node{to.ID, to.Kind, to.Resource, distance})
				}
				if !seen[to] {
					seen[to], next = true, append(next, to)
				}
			}
		}
		front = next
	}
	slices.SortFunc(reached, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Distance, b.Distance), cmp.Compare(a.ID, b.ID)) })
	return reached, arcs
}
