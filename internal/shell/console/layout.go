package console

import (
	"cmp"
	"fmt"
	"slices"
)

// The measures of a drawing, in pixels.
const boxWidth, columnGap, rowGap, margin = 208, 56, 22, 2

// shape is a box of a drawing, which stands in a column to the right of those that it is after.
type shape struct {
	height int
	after  []int

	x, y int
	// paths has an edge from each of those.
	paths []string
}

// slot is a place in a column: a box, or where an edge passes that skips the column.
type slot struct {
	shape     *shape // nil for an edge
	from      []*slot
	x, y, len int
}

func (s *slot) middle() int { return s.y + s.len/2 }

// layOut places shapes that have no cycle, and returns the size of the whole.
func layOut(shapes []shape) (width, height int) {
	columns := arrange(shapes)
	for _, column := range columns {
		height = max(height, heightOf(column)+2*margin)
	}
	for x, column := range columns {
		// Near what leads to them, which keeps most edges from crossing.
		slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.pull(), b.pull()) })
		y := margin + (height-2*margin-heightOf(column))/2
		for _, s := range column {
			s.x, s.y = margin+x*(boxWidth+columnGap), y
			if y += s.len + rowGap; s.shape != nil {
				s.shape.x, s.shape.y = s.x, s.y
				for _, from := range s.from {
					s.shape.paths = append(s.shape.paths, pathTo(from)+curve(from, s, -6))
				}
			}
		}
	}
	return len(columns)*(boxWidth+columnGap) - columnGap + 2*margin, height
}

func arrange(shapes []shape) (columns [][]*slot) {
	depths := make([]int, len(shapes))
	reached := make([][]*slot, len(shapes)) // a shape's box, and then where its edges pass each later column
	var place func(i int)
	place = func(i int) {
		if reached[i] != nil {
			return
		}
		for _, before := range shapes[i].after {
			place(before)
			depths[i] = max(depths[i], depths[before]+1)
		}
		own := &slot{shape: &shapes[i], len: shapes[i].height}
		for _, before := range shapes[i].after {
			for at := depths[before] + len(reached[before]); at < depths[i]; at++ {
				passing := &slot{from: reached[before][len(reached[before])-1:]}
				reached[before], columns[at] = append(reached[before], passing), append(columns[at], passing)
			}
			own.from = append(own.from, reached[before][depths[i]-depths[before]-1])
		}
		if depths[i] == len(columns) {
			columns = append(columns, nil)
		}
		reached[i], columns[depths[i]] = []*slot{own}, append(columns[depths[i]], own)
	}
	for i := range shapes {
		place(i)
	}
	return columns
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
	if s.shape != nil {
		return fmt.Sprintf("M%d %d", s.x+boxWidth, s.middle())
	}
	return pathTo(s.from[0]) + curve(s.from[0], s, 0) + fmt.Sprintf("h%d", boxWidth)
}

func curve(from, to *slot, short int) string {
	return fmt.Sprintf("C%d %d %[1]d %[3]d %[4]d %[3]d", to.x-columnGap/2, from.middle(), to.middle(), to.x+short)
}
