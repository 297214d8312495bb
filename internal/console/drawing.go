package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/schedule"
)

// The measures of a flow's drawing, in pixels.
const (
	boxWidth, boxHead, memberHeight, boxFoot = 208, 50, 22, 8
	columnGap, rowGap, margin                = 56, 22, 2
	membersDrawn, nameWidth                  = 12, 25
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
	// Loose marks one that any end will do for.
	Loose bool
}

// slot is a place in a column: a box, or where an edge passes that skips the column.
type slot struct {
	node      int // -1 for an edge
	from      []*slot
	x, y, len int
}

func (s *slot) middle() int { return s.y + s.len/2 }

func drawFlow(g flow.Graph) *drawing {
	if len(g) == 0 {
		return nil
	}
	d := &drawing{Boxes: make([]box, len(g))}
	for i, node := range g {
		d.Boxes[i] = boxOf(node)
	}
	columns := d.arrange(g)
	for x, column := range columns {
		// Near what leads to them, which keeps edges from crossing in most flows.
		slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.pull(), b.pull()) })
		y := margin + (d.Height-2*margin-heightOf(column))/2
		for _, s := range column {
			s.x, s.y = margin+x*(boxWidth+columnGap), y
			if y += s.len + rowGap; s.node >= 0 {
				d.Boxes[s.node].X, d.Boxes[s.node].Y = s.x, s.y
				for _, from := range s.from {
					d.Edges = append(d.Edges, edge{pathTo(from) + curve(from, s, -6), g[s.node].When == schedule.Finished})
				}
			}
		}
	}
	return d
}

// arrange gives each group its column, and the drawing its size.
func (d *drawing) arrange(g flow.Graph) [][]*slot {
	order, depths := g.Order()
	columns := make([][]*slot, slices.Max(depths)+1)
	reached := map[string][]*slot{} // by group: its box, and then where its edges pass each later column
	depthOf := map[string]int{}
	for _, i := range order {
		own := &slot{node: i, len: d.Boxes[i].Height}
		for _, name := range g[i].After {
			for at := depthOf[name] + len(reached[name]); at < depths[i]; at++ {
				passing := &slot{node: -1, from: reached[name][len(reached[name])-1:]}
				reached[name], columns[at] = append(reached[name], passing), append(columns[at], passing)
			}
			own.from = append(own.from, reached[name][depths[i]-depthOf[name]-1])
		}
		reached[g[i].Name], depthOf[g[i].Name], columns[depths[i]] = []*slot{own}, depths[i], append(columns[depths[i]], own)
	}
	for _, column := range columns {
		d.Height = max(d.Height, heightOf(column)+2*margin)
	}
	d.Width = len(columns)*(boxWidth+columnGap) - columnGap + 2*margin
	return columns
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

func heightOf(column []*slot) int {
	height := -rowGap
	for _, s := range column {
		height += s.len + rowGap
	}
	return height
}

func (s *slot) pull() (y int) {
	for _, from := range s.from {
		y += from.middle() / len(s.from)
	}
	return y
}

// pathTo is an edge from its box up to the right side of a slot.
func pathTo(s *slot) string {
	if s.node >= 0 {
		return fmt.Sprintf("M%d %d", s.x+boxWidth, s.middle())
	}
	return pathTo(s.from[0]) + curve(s.from[0], s, 0) + fmt.Sprintf("h%d", boxWidth)
}

func curve(from, to *slot, short int) string {
	return fmt.Sprintf("C%d %d %[1]d %[3]d %[4]d %[3]d", to.x-columnGap/2, from.middle(), to.middle(), to.x+short)
}

func fitted(name string) string { return runewidth.Truncate(name, nameWidth, "…") }
