package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/lineage"
)

const lineageBoxHeight, maxNodesDrawn = 48, 120

// lineageDrawing has what is upstream on the left.
type lineageDrawing struct {
	Width, Height int
	Boxes         []lineageBox
	Edges         []Edge
	// More is the number of nodes that are left out, and Loops are the edges that would lead back.
	More  int
	Loops []lineage.Edge
}

type lineageBox struct {
	lineage.Node
	Label               string
	X, Y, Width, Height int
}

func (p lineagePages) lineagePage(v *Visit) error {
	l, err := p.Lineage.Of(v.Context, v.Actor, v.Form("name"))
	if err != nil {
		return err
	}
	return v.Show("lineage", v.Say("Lineage"), struct {
		*lineage.Lineage
		Drawing *lineageDrawing
	}{l, drawLineage(l)})
}

func drawLineage(l *lineage.Lineage) *lineageDrawing {
	if len(l.Nodes) == 0 {
		return nil
	}
	nodes := slices.SortedStableFunc(slices.Values(l.Nodes), func(a, b lineage.Node) int { return cmp.Compare(a.Distance, b.Distance) })
	nodes = nodes[:min(len(nodes), maxNodesDrawn)]
	d, shapes, places := &lineageDrawing{More: len(l.Nodes) - len(nodes)}, make([]Shape, len(nodes)), map[string]int{}
	for i, n := range nodes {
		shapes[i].Height, places[n.ID] = lineageBoxHeight, i
	}
	loose := make([][]bool, len(nodes))
	for _, e := range l.Edges {
		from, fromDrawn := places[e.From]
		switch to, toDrawn := places[e.To]; {
		case !fromDrawn || !toDrawn:
		case follows(shapes, from, to, map[int]bool{}):
			d.Loops = append(d.Loops, e)
		default:
			shapes[to].After, loose[to] = append(shapes[to].After, from), append(loose[to], e.Link != lineage.Data)
		}
	}
	d.Width, d.Height = LayOut(shapes)
	for i, s := range shapes {
		d.Boxes = append(d.Boxes, lineageBox{nodes[i], strings.TrimPrefix(nodes[i].ID, nodes[i].Kind+"/"), s.X, s.Y, BoxWidth, s.Height})
		for j, path := range s.Paths {
			d.Edges = append(d.Edges, Edge{path, loose[i][j]})
		}
	}
	return d
}

// follows reports whether one shape is the other, or after it.
func follows(shapes []Shape, one, other int, seen map[int]bool) bool {
	if one == other || seen[one] {
		return one == other
	}
	seen[one] = true
	return slices.ContainsFunc(shapes[one].After, func(before int) bool { return follows(shapes, before, other, seen) })
}

type lineagePages struct{ Lineage *lineage.Service }

// LineagePages is the section of lineage.
func LineagePages(lineages *lineage.Service) Section {
	return Section{
		Routes: []Route{Get("/lineage", access.Viewer, lineagePages{lineages}.lineagePage)},
		Menu:   []MenuEntry{{Group: DataMenu, Order: 70, Path: "/lineage", Title: "Lineage"}},
	}
}
