package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/lineage"
)

const lineageBoxHeight, nodesDrawn = 48, 120

// lineageDrawing has what is upstream on the left.
type lineageDrawing struct {
	Width, Height int
	Boxes         []lineageBox
	Edges         []edge
	// More is the number of nodes that are left out, and Loops are the edges that would lead back.
	More  int
	Loops []lineage.Edge
}

type lineageBox struct {
	lineage.Node
	Label               string
	X, Y, Width, Height int
}

func lineagePage(v *visit) error {
	l, err := v.Lineage.Of(v.ctx, v.actor, v.form("name"))
	if err != nil {
		return err
	}
	return v.show("lineage", v.pages.say("Lineage"), struct {
		*lineage.Lineage
		Drawing *lineageDrawing
	}{l, drawLineage(l)})
}

func drawLineage(l *lineage.Lineage) *lineageDrawing {
	if len(l.Nodes) == 0 {
		return nil
	}
	nodes := slices.SortedStableFunc(slices.Values(l.Nodes), func(a, b lineage.Node) int { return cmp.Compare(a.Distance, b.Distance) })
	nodes = nodes[:min(len(nodes), nodesDrawn)]
	d, shapes, places := &lineageDrawing{More: len(l.Nodes) - len(nodes)}, make([]shape, len(nodes)), map[string]int{}
	for i, n := range nodes {
		shapes[i].height, places[n.ID] = lineageBoxHeight, i
	}
	loose := make([][]bool, len(nodes))
	for _, e := range l.Edges {
		from, fromDrawn := places[e.From]
		switch to, toDrawn := places[e.To]; {
		case !fromDrawn || !toDrawn:
		case follows(shapes, from, to, map[int]bool{}):
			d.Loops = append(d.Loops, e)
		default:
			shapes[to].after, loose[to] = append(shapes[to].after, from), append(loose[to], e.Link != lineage.Data)
		}
	}
	d.Width, d.Height = layOut(shapes)
	for i, s := range shapes {
		d.Boxes = append(d.Boxes, lineageBox{nodes[i], strings.TrimPrefix(nodes[i].ID, nodes[i].Kind+"/"), s.x, s.y, boxWidth, s.height})
		for j, path := range s.paths {
			d.Edges = append(d.Edges, edge{path, loose[i][j]})
		}
	}
	return d
}

// follows reports whether one shape is the other, or after it.
func follows(shapes []shape, one, other int, seen map[int]bool) bool {
	if one == other || seen[one] {
		return one == other
	}
	seen[one] = true
	return slices.ContainsFunc(shapes[one].after, func(before int) bool { return follows(shapes, before, other, seen) })
}
