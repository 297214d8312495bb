package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mattn/go-runewidth"
)

// The measures of a drawing, in pixels.
const BoxWidth, columnGap, rowGap, DrawingMargin = 208, 56, 22, 2

// boxNameWidth is the most characters of a name that a box has room for.
const boxNameWidth = 25

// Shape is a box of a drawing. It is placed in a column to the right of the shapes whose indexes are in After.
type Shape struct {
	Height int
	After  []int

	X, Y int
	// Paths has an SVG path from each shape in After.
	Paths []string
}

// columnSlot is a place in a column. It holds a box, or lets an edge pass that skips the column.
type columnSlot struct {
	shape     *Shape // nil for an edge
	from      []*columnSlot
	x, y, len int
}

func (s *columnSlot) middle() int { return s.y + s.len/2 }

// LayOut places shapes that have no cycle, and returns the size of the whole.
func LayOut(shapes []Shape) (width, height int) {
	columns := arrange(shapes)
	for _, column := range columns {
		height = max(height, heightOf(column)+2*DrawingMargin)
	}
	for x, column := range columns {
		// Each slot goes near its sources, which keeps most edges from crossing.
		slices.SortStableFunc(column, func(a, b *columnSlot) int { return cmp.Compare(a.averageSourceY(), b.averageSourceY()) })
		y := DrawingMargin + (height-2*DrawingMargin-heightOf(column))/2
		for _, s := range column {
			s.x, s.y = DrawingMargin+x*(BoxWidth+columnGap), y
			if y += s.len + rowGap; s.shape != nil {
				s.shape.X, s.shape.Y = s.x, s.y
				for _, from := range s.from {
					s.shape.Paths = append(s.shape.Paths, pathTo(from)+curve(from, s, -6))
				}
			}
		}
	}
	return len(columns)*(BoxWidth+columnGap) - columnGap + 2*DrawingMargin, height
}

func arrange(shapes []Shape) (columns [][]*columnSlot) {
	depths := make([]int, len(shapes))
	reached := make([][]*columnSlot, len(shapes)) // a shape's box, and then where its edges pass each later column
	var place func(i int)
	place = func(i int) {
		if reached[i] != nil {
			return
		}
		for _, before := range shapes[i].After {
			place(before)
			depths[i] = max(depths[i], depths[before]+1)
		}
		own := &columnSlot{shape: &shapes[i], len: shapes[i].Height}
		for _, before := range shapes[i].After {
			for at := depths[before] + len(reached[before]); at < depths[i]; at++ {
				passing := &columnSlot{from: reached[before][len(reached[before])-1:]}
				reached[before], columns[at] = append(reached[before], passing), append(columns[at], passing)
			}
			own.from = append(own.from, reached[before][depths[i]-depths[before]-1])
		}
		if depths[i] == len(columns) {
			columns = append(columns, nil)
		}
		reached[i], columns[depths[i]] = []*columnSlot{own}, append(columns[depths[i]], own)
	}
	for i := range shapes {
		place(i)
	}
	return columns
}

func heightOf(column []*columnSlot) int {
	height := -rowGap
	for _, s := range column {
		height += s.len + rowGap
	}
	return height
}

func (s *columnSlot) averageSourceY() (y int) {
	for _, from := range s.from {
		y += from.middle() / len(s.from)
	}
	return y
}

// pathTo returns the SVG path of an edge, from its box up to the right side of a slot.
func pathTo(s *columnSlot) string {
	if s.shape != nil {
		return fmt.Sprintf("M%d %d", s.x+BoxWidth, s.middle())
	}
	return pathTo(s.from[0]) + curve(s.from[0], s, 0) + fmt.Sprintf("h%d", BoxWidth)
}

func curve(from, to *columnSlot, short int) string {
	return fmt.Sprintf("C%d %d %[1]d %[3]d %[4]d %[3]d", to.x-columnGap/2, from.middle(), to.middle(), to.x+short)
}

// Edge is a line between two boxes of a drawing.
type Edge struct {
	Path string
	// Loose draws it dashed: in a flow for a dependency on any outcome, and in a lineage for a reference that carries no data.
	Loose bool
}

// truncateToBox cuts a name to the width of a box.
func truncateToBox(name string) string { return runewidth.Truncate(name, boxNameWidth, "…") }
