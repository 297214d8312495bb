package lineage

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/dataset"
	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/resource"
)

// The two ends of an arc, and the two ways to walk.
const (
	upstream = iota
	downstream
)

type node struct {
	Node
	in, out []*arc
	// unread says that it has SQL that was left out.
	unread bool
}

// arc is an edge. At an end that is the resource whose move it is part of, it has the number of that move, from 1.
type arc struct {
	ends  [2]*node
	moves [2]int
	link  Link
}

type graph struct {
	nodes    map[string]*node // by their ids, in lower case
	unparsed []Unparsed
}

func idOf(p resource.Place) string {
	if p.Kind != resource.TablePlace {
		return p.Kind + "/" + p.Name
	}
	name := strings.TrimPrefix(p.Name, "public.")
	if p.Connection == "" { // scripts find those without their schema too
		return strings.TrimPrefix(name, connection.Workspace+".")
	}
	return p.Connection + ":" + name
}

func (g *graph) node(p resource.Place) *node {
	id := idOf(p)
	n := g.nodes[strings.ToLower(id)]
	if n == nil {
		n = &node{Node: Node{ID: id, Kind: p.Kind}}
		g.nodes[strings.ToLower(id)] = n
		if t := dataset.RecordType(p.Name); t != nil && p.Kind == strings.ToLower(dataset.KindName) { // a built-in one has no resource to say so
			g.join(g.node(resource.Table("", t.Name)), n, Data, 0, 0)
		}
	}
	return n
}

func (g *graph) find(name string) *node {
	name = strings.ToLower(strings.TrimSpace(name))
	on, table, found := strings.Cut(name, ":")
	if !found {
		on, table = "", name
	}
	return cmp.Or(g.nodes[name], g.nodes[idOf(resource.Table(on, table))], g.nodes[idOf(resource.Named(resource.RepositoryPlace, name))])
}

func (*graph) join(from, to *node, link Link, fromMove, toMove int) {
	a := &arc{[2]*node{from, to}, [2]int{fromMove, toMove}, link}
	from.out, to.in = append(from.out, a), append(to.in, a)
}

// build leaves SQL out unless it is to parse. A process takes two seconds to ready PostgreSQL's parser.
func (s *Service) build(ctx context.Context, actor access.Actor, parse bool) (*graph, error) {
	traces, err := s.Resources.Traces(ctx, actor)
	if err != nil {
		return nil, err
	}
	g := &graph{nodes: map[string]*node{}, unparsed: []Unparsed{}}
	for _, t := range traces { // first, so that each is spelled as it was applied
		g.node(resource.Named(t.Kind, t.Name)).Resource = true
	}
	for _, t := range traces {
		if !parse {
			g.node(resource.Named(t.Kind, t.Name)).unread, t.SQL = t.SQL != nil, nil
		}
		for _, sql := range t.SQL {
			dialect, err := connection.DialectOf(ctx, s.DB, sql.Connection)
			if err != nil {
				return nil, err
			}
			moves, unparsed := read(dialect, sql)
			for _, u := range unparsed {
				u.Resource = t.Ref()
				g.unparsed = append(g.unparsed, u)
			}
			if moves == nil {
				moves = []resource.Move{{}}
			}
			for _, move := range moves {
				t.Moves = append(t.Moves, resource.Move{From: slices.Concat(move.From, sql.From), To: slices.Concat(move.To, sql.To)})
			}
		}
		g.add(t)
	}
	return g, s.addSynced(ctx, g)
}

func (g *graph) add(t resource.Traced) {
	own, moved := g.node(resource.Named(t.Kind, t.Name)), map[*node]bool{}
	for i, move := range t.Moves {
		for _, place := range move.From {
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

// addSynced adds the repositories that `sluice sync` has brought in, and that no plan keeps.
func (s *Service) addSynced(ctx context.Context, g *graph) error {
	var synced []struct{ Origin, Type string }
	err := s.DB.NewRaw(`select distinct origin, type from archive where state = 'merged' and origin like '%/%/%' order by 1, 2`).Scan(ctx, &synced)
	for _, each := range synced {
		repository := g.node(resource.Named(resource.RepositoryPlace, each.Origin))
		t, unknown := record.Named(each.Type)
		if unknown != nil || slices.ContainsFunc(repository.out, func(a *arc) bool { return a.ends[downstream].Resource }) {
			continue
		}
		for _, table := range []string{t.SourceTable(), t.Name} {
			g.join(repository, g.node(resource.Table("", table)), Data, 0, 0)
		}
	}
	return err
}

// walk goes one way, the nearest first. What enters a resource by one of its moves leaves it by no other.
func (*graph) walk(start *node, way int) (reached []Node, arcs []*arc) {
	type stop struct {
		*node
		move int
	}
	reached = []Node{}
	listed, seen := map[*node]bool{start: true}, map[stop]bool{{start, 0}: true}
	for distance, front := 1, []stop{{start, 0}}; len(front) > 0; distance++ {
		var next []stop
		for _, at := range front {
			for _, a := range [2][]*arc{at.in, at.out}[way] {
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
