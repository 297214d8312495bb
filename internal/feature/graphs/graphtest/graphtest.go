// Package graphtest is the conformance suite that every graph.Target must pass.
package graphtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/models"
)

// Subject is a target under test. Each case has tenants of its own in it, and sweeps them when it ends.
type Subject struct {
	Target graph.Target
	// Read returns all that the target holds for a tenant, in any order.
	Read func(t *testing.T, tenant string) ([]graph.Node, []graph.Edge)
}

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(newTenant(t, subject)) })
	}
}

// tenant is one graph in the subject.
type tenant struct {
	Subject
	t    *testing.T
	name string
}

func newTenant(t *testing.T, subject Subject) *tenant {
	g := &tenant{subject, t, "test-" + models.NewID()}
	t.Cleanup(func() { require.NoError(t, g.Target.Sweep(context.Background(), g.at(math.MaxInt64), math.MaxInt64)) })
	return g
}

func (g *tenant) at(stamp int64) graph.Graph {
	return graph.Graph{ID: g.name, Tenant: g.name, Stamp: stamp, Installation: "test"}
}

func (g *tenant) try(stamp int64, n nodes, e edges) error {
	return g.Target.Write(g.t.Context(), graph.Batch{Graph: g.at(stamp), Nodes: n, Edges: e})
}

func (g *tenant) write(stamp int64, n nodes, e edges) {
	g.t.Helper()
	require.NoError(g.t, g.try(stamp, n, e))
}

func (g *tenant) sweep(before int64) {
	g.t.Helper()
	require.NoError(g.t, g.Target.Sweep(g.t.Context(), g.at(before), before))
}

func (g *tenant) holds(n nodes, e edges) {
	g.t.Helper()
	assert.Equal(g.t, g.lines(n, e), g.lines(g.Read(g.t, g.name)))
}

// lines renders a graph as sorted lines, which do not depend on the order of its rows or the formatting of their JSON.
func (g *tenant) lines(n nodes, e edges) (lines []string) {
	decoded := func(properties json.RawMessage) (value map[string]any) {
		require.NoError(g.t, json.Unmarshal(properties, &value))
		return value
	}
	for _, node := range n {
		lines = append(lines, fmt.Sprintf("node %s %q %q %#v", node.UID, node.Code, node.Name, decoded(node.Properties)))
	}
	for _, edge := range e {
		lines = append(lines, fmt.Sprintf("edge %s %q %s %s %#v", edge.UID, edge.Code, edge.From, edge.To, decoded(edge.Properties)))
	}
	slices.Sort(lines)
	return lines
}

type (
	nodes = []graph.Node
	edges = []graph.Edge
)

func uid(key string) string { return uuid.NewSHA1(uuid.Nil, []byte(key)).String() }

func node(code, name, properties string) graph.Node {
	return graph.Node{UID: uid(code + "/" + name), Code: code, Name: name, Properties: json.RawMessage(properties)}
}

func edge(from graph.Node, code string, to graph.Node, properties string) graph.Edge {
	return graph.Edge{UID: uid(from.UID + code + to.UID), Code: code, From: from.UID, To: to.UID, Properties: json.RawMessage(properties)}
}

func goneNode(n graph.Node) graph.Node {
	n.Gone = true
	return n
}

func goneEdge(e graph.Edge) graph.Edge {
	e.Gone = true
	return e
}

var (
	acme     = node("company", "Acme", `{"city": "Oslo", "staff": 12, "rating": 4.5, "listed": false, "tags": ["a", "b"]}`)
	welder   = node("job", "Welder", `{}`)
	welding  = node("skill", "Welding", `{}`)
	posts    = edge(acme, "posts", welder, `{"year": 2024, "site": "web"}`)
	requires = edge(welder, "requires", welding, `{}`)
)

var cases = []struct {
	name string
	run  func(*tenant)
}{
	{"a batch may be repeated", func(g *tenant) {
		for _, stamp := range []int64{1, 1, 2} {
			g.write(stamp, nodes{acme, welder, welding}, edges{posts, requires})
			g.holds(nodes{acme, welder, welding}, edges{posts, requires})
		}
	}},
	{"a write replaces the name and all properties", func(g *tenant) {
		g.write(1, nodes{acme, welder}, edges{posts})
		renamed, moved := node("company", "Acme", `{"city": "Bergen"}`), edge(acme, "posts", welder, `{"year": 2025}`)
		renamed.Name = "ACME"
		g.write(2, nodes{renamed}, nil)
		g.holds(nodes{renamed, welder}, edges{posts})
		g.write(3, nil, edges{moved})
		g.holds(nodes{renamed, welder}, edges{moved})
	}},
	{"edges differ by code and direction, and may be loops", func(g *tenant) {
		others := edges{edge(acme, "fills", welder, `{}`), edge(welder, "posts", acme, `{}`), edge(acme, "owns", acme, `{}`)}
		g.write(1, nodes{acme, welder}, append(edges{posts}, others...))
		g.write(2, nil, edges{goneEdge(posts)})
		g.holds(nodes{acme, welder}, others)
	}},
	{"what is absent may be deleted", func(g *tenant) {
		g.write(1, nodes{acme, goneNode(welder)}, edges{goneEdge(posts)})
		g.holds(nodes{acme}, nil)
	}},
	{"deleting a node deletes its edges", func(g *tenant) {
		g.write(1, nodes{acme, welder, welding}, edges{posts, requires})
		g.write(2, nodes{goneNode(welder)}, nil)
		g.holds(nodes{acme, welding}, nil)
		g.write(3, nodes{welder}, nil)
		g.holds(nodes{acme, welder, welding}, nil)
	}},
	{"a missing end fails all of its batch", func(g *tenant) {
		g.write(1, nodes{acme}, nil)
		for _, loose := range (edges{edge(welder, "posts", welding, `{}`), edge(welding, "needs", welder, `{}`)}) {
			require.ErrorIs(g.t, g.try(9, nodes{node("company", "Acme", `{}`), welder}, edges{posts, loose}), graph.ErrMissingEnd)
			g.holds(nodes{acme}, nil)
		}
		require.ErrorIs(g.t, g.try(9, nodes{goneNode(acme), welder}, edges{posts}), graph.ErrMissingEnd)
		g.write(2, nodes{welder}, nil) // nor has the stamp risen
		g.holds(nodes{acme, welder}, nil)
	}},
	{"a malformed row fails all of its batch", func(g *tenant) {
		require.Error(g.t, g.try(1, nodes{acme, welder}, edges{edge(acme, "posts", welder, `{`)}))
		g.holds(nil, nil)
	}},
	{"an older batch is overtaken", func(g *tenant) {
		g.write(5, nodes{acme}, nil)
		require.ErrorIs(g.t, g.try(4, nodes{goneNode(acme), welder}, nil), graph.ErrOvertaken)
		g.sweep(5)
		require.ErrorIs(g.t, g.try(4, nodes{welder}, nil), graph.ErrOvertaken)
		g.holds(nodes{acme}, nil)
	}},
	{"of batches at once the latest holds", func(g *tenant) {
		const latest = 8
		version := func(stamp int64) nodes {
			return nodes{node("company", "Acme", `{"v": `+strconv.FormatInt(stamp, 10)+`}`)}
		}
		var writers sync.WaitGroup
		for stamp := int64(latest); stamp > 0; stamp-- {
			writers.Go(func() {
				if err := g.try(stamp, version(stamp), nil); !errors.Is(err, graph.ErrOvertaken) {
					assert.NoError(g.t, err)
				}
			})
		}
		writers.Wait()
		g.holds(version(latest), nil)
	}},
	{"a sweep deletes what has not been written again", func(g *tenant) {
		stale := edge(acme, "fills", welder, `{}`)
		g.write(1, nodes{acme, welder, welding}, edges{posts, requires, stale})
		g.write(2, nodes{acme, welder}, nil)
		g.write(3, nil, edges{posts})
		g.sweep(2)
		g.holds(nodes{acme, welder}, edges{posts})
	}},
	{"a sweep deletes more than a batch", func(g *tenant) {
		many, links := nodes{welder}, edges{}
		for i := range 10_001 {
			skill := node("skill", strconv.Itoa(i), `{}`)
			many, links = append(many, skill), append(links, edge(skill, "suits", many[i], `{}`))
		}
		g.write(1, many, links)
		g.write(2, nodes{welder}, nil)
		g.sweep(2)
		g.holds(nodes{welder}, nil)
	}},
	{"tenants are apart", func(g *tenant) {
		g.write(9, nodes{acme, welder}, edges{posts})
		other, theirs := newTenant(g.t, g.Subject), node("company", "Acme", `{"city": "Rome"}`)
		require.ErrorIs(g.t, other.try(1, nil, edges{posts}), graph.ErrMissingEnd)
		other.write(1, nodes{theirs, welder}, edges{posts})
		other.holds(nodes{theirs, welder}, edges{posts})
		other.write(2, nodes{goneNode(welder)}, edges{goneEdge(posts)})
		other.sweep(10)
		other.holds(nil, nil)
		g.holds(nodes{acme, welder}, edges{posts})
	}},
	{"quotes and backticks stay data", func(g *tenant) {
		const awkward = "O'Neil \"&\" `Sons` \\u0060 \\ $tenant ?0 %s }) // -- ; \n 青禾 🙂"
		properties, err := json.Marshal(map[string]any{awkward: awkward, "name": "another", "sluice_uid": "mine", "": "blank"})
		require.NoError(g.t, err)
		a, b := node("MATCH", awkward, string(properties)), node("职位-2_x", "`", `{}`)
		link := edge(a, "is-a", b, string(properties))
		g.write(1, nodes{a, b}, edges{link})
		g.holds(nodes{a, b}, edges{link})
	}},
}
