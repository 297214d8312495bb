// Package graphtest says what every graph.Target must do.
package graphtest

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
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

// lines is the same for equal graphs, however their rows are ordered and their JSON is spelt.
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
