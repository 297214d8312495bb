package graphs

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/shell/console"
)

// How many neighbours a node's page draws at first, and on request.
const defaultNeighbours, maxNeighbours = 30, 500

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
	limit := defaultNeighbours
	if v.Form("more") != "" {
		limit = maxNeighbours
	}
	node, err := p.Graphs.Neighbourhood(v.Context, v.Actor, v.Request.PathValue("id"), limit)
	if err != nil {
		return err
	}
	return v.Show("node", node.Name, struct {
		*graph.Neighbourhood
		Drawing nodeDrawing
	}{node, drawNeighbourhood(node)})
}

func (p pages) actOnGraphs(v *console.Visit) (err error) {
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

// The dimensions of a node's drawing, in pixels.
const (
	nodeWidth, nodeHeight, nodeGap = 216, 44, 10
	// An edge bends near the centre, and is straight under its label.
	bendWidth, labelWidth, arrowLength = 76, 100, 6
)

// hueCount is how many colours the style sheet has for codes.
const hueCount = 8

// nodeDrawing shows a node between two columns: the nodes that point to it on the left, and the nodes that it points to on the right.
// Unlike a ring, columns keep long names apart however many neighbours there are.
type nodeDrawing struct {
	Width, Height int
	Centre        placedNode
	Rays          []drawnEdge
}

type placedNode struct {
	graph.Node
	X, Y int
}

func (placedNode) Width() int  { return nodeWidth }
func (placedNode) Height() int { return nodeHeight }

type drawnEdge struct {
	To             placedNode
	Relation, Path string
	LabelX, LabelY int
}

func drawNeighbourhood(n *graph.Neighbourhood) nodeDrawing {
	const reach, pitch = nodeWidth + bendWidth + labelWidth, nodeHeight + nodeGap
	var in, out []graph.Neighbour
	for _, neighbour := range n.Neighbours {
		if neighbour.Outgoing {
			out = append(out, neighbour)
		} else {
			in = append(in, neighbour)
		}
	}
	s := nodeDrawing{Height: max(1, len(in), len(out))*pitch - nodeGap + 2*console.DrawingMargin}
	s.Centre = placedNode{n.Node, console.DrawingMargin + min(1, len(in))*reach, (s.Height - nodeHeight) / 2}
	s.Width = s.Centre.X + nodeWidth + min(1, len(out))*reach + console.DrawingMargin
	middle := s.Height / 2
	for _, side := range [][]graph.Neighbour{in, out} {
		for i, neighbour := range side {
			top := middle - (len(side)*pitch-nodeGap)/2 + i*pitch
			y := top + nodeHeight/2
			r := drawnEdge{To: placedNode{neighbour.Node, console.DrawingMargin, top}, Relation: neighbour.Relation, LabelY: y - 6}
			if neighbour.Outgoing {
				from := s.Centre.X + nodeWidth
				r.To.X, r.LabelX = s.Centre.X+reach, from+bendWidth+labelWidth/2
				r.Path = fmt.Sprintf("M%d %d%sH%d", from, middle, bend(from, middle, from+bendWidth, y), r.To.X-arrowLength)
			} else {
				from := console.DrawingMargin + nodeWidth + labelWidth
				r.LabelX = from - labelWidth/2
				r.Path = fmt.Sprintf("M%d %dH%d%sh%d", console.DrawingMargin+nodeWidth, y, from, bend(from, y, s.Centre.X-3*arrowLength, middle), 2*arrowLength)
			}
			s.Rays = append(s.Rays, r)
		}
	}
	return s
}

func bend(fromX, fromY, toX, toY int) string {
	return fmt.Sprintf("C%d %d %[1]d %[3]d %[4]d %[3]d", (fromX+toX)/2, fromY, toY, toX)
}

// hue returns the CSS class that gives a code the same colour on every page.
func hue(code string) string { return fmt.Sprint("hue-", sha256.Sum256([]byte(code))[0]%hueCount) }
