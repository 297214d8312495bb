package console

import (
	"slices"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/scheduler/schedule"
)

// The measures of a flow's drawing, in pixels.
const (
	boxHead, memberHeight, boxFoot = 50, 22, 8
	membersDrawn, nameWidth        = 12, 25
)

// drawing is a flow's groups from left to right, each in the column after those that it waits for.
type drawing struct {
	Width, Height int
	Boxes         []box
	Edges         []edge
}

type box struct {
	flow.Node
	X, Y, Width, Height int
	Lines               []memberLine
	// More is the number of members that have no line.
	More, MoreY int
}

type memberLine struct {
	flow.Member
	Y int
}

type edge struct {
	Path string
	// Loose marks one that any end will do for or, in a lineage, one that no data takes.
	Loose bool
}

func drawFlow(g flow.Graph) *drawing {
	if len(g) == 0 {
		return nil
	}
	d, shapes := &drawing{Boxes: make([]box, len(g))}, make([]shape, len(g))
	for i, node := range g {
		d.Boxes[i] = boxOf(node)
		shapes[i].height = d.Boxes[i].Height
		for _, name := range node.After {
			shapes[i].after = append(shapes[i].after, slices.IndexFunc(g, func(other flow.Node) bool { return other.Name == name }))
		}
	}
	d.Width, d.Height = layOut(shapes)
	for i, s := range shapes {
		d.Boxes[i].X, d.Boxes[i].Y = s.x, s.y
		for _, path := range s.paths {
			d.Edges = append(d.Edges, edge{path, g[i].When == schedule.Finished})
		}
	}
	return d
}

func boxOf(node flow.Node) box {
	b := box{Node: node, Width: boxWidth, More: max(0, len(node.Members)-membersDrawn)}
	y := boxHead + memberHeight/2
	for _, member := range node.Members[:len(node.Members)-b.More] {
		b.Lines, y = append(b.Lines, memberLine{member, y}), y+memberHeight
	}
	if b.MoreY = y; b.More > 0 {
		y += memberHeight
	}
	b.Height = y - memberHeight/2 + boxFoot
	return b
}

func fitted(name string) string { return runewidth.Truncate(name, nameWidth, "…") }
