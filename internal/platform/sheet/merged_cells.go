package sheet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode"

	"github.com/tdewolff/parse/v2/xml"
)

const maxMergedCells = 2_000_000

// area is a range of cells. Its rows count from 1 and its columns from 0.
type area struct{ top, bottom, left, right int32 }

// parseArea reads a range such as B2:C3. It reports false for a single cell, and for text that is not a range.
func parseArea(reference []byte) (area, bool) {
	from, to, _ := bytes.Cut(bytes.ReplaceAll(reference, []byte("$"), nil), []byte(":"))
	top, bottom, left, right := rowOf(from), rowOf(to), columnOf(from), columnOf(to)
	if top < 1 || top > bottom || bottom > MaxRows || left < 0 || left > right || right >= MaxColumns {
		return area{}, false
	}
	return area{int32(top), int32(bottom), int32(left), int32(right)}, top < bottom || left < right //nolint:gosec // bounded above
}

// rowOf reads the digits of a reference such as AB12, or returns 0.
func rowOf(reference []byte) int {
	row, _ := strconv.Atoi(string(bytes.TrimLeftFunc(reference, unicode.IsUpper)))
	return row
}

// trailer is what a worksheet says after its rows, and is needed to read them.
type trailer struct {
	merged       []area // by their top rows
	uncalculated bool
}

// readTrailer goes through a whole worksheet, but lexes only the windows that may hold what it looks for. The texts that
// it searches for begin with bytes that are rare in a sheet, which makes this pass far cheaper than reading the rows.
func readTrailer(content io.Reader) (found trailer, err error) {
	t := newTokens(content)
	t.skips = func(window []byte) bool {
		return !slices.ContainsFunc([]string{"Cell", "CalcPr", "![", "!-"}, func(text string) bool { return bytes.Contains(window, []byte(text)) })
	}
	for err == nil {
		var kind xml.TokenType
		if kind, err = t.next(); err != nil || kind != xml.StartTagToken {
			continue
		}
		switch string(t.name()) {
		case "mergeCell":
			_, err = t.tag(func(name, value []byte) {
				if merged, ok := parseArea(value); ok && string(name) == "ref" {
					found.merged = append(found.merged, merged)
				}
			})
			if len(found.merged) > maxMergedCells {
				err = fmt.Errorf("it is over the limit of %d merged cells", maxMergedCells)
			}
		case "sheetCalcPr":
			_, err = t.tag(func(name, value []byte) {
				found.uncalculated = found.uncalculated || string(name) == "fullCalcOnLoad" && isTrue(string(value))
			})
		}
	}
	if !errors.Is(err, io.EOF) {
		return trailer{}, err
	}
	slices.SortFunc(found.merged, func(a, b area) int { return cmp.Or(cmp.Compare(a.top, b.top), cmp.Compare(a.left, b.left)) })
	found.merged = slices.Compact(found.merged)
	return found, nil
}

// cellMerger gives each row the values of the merged cells that reach into it. A merged cell shows the value of its top
// left corner, and hides whatever its other cells hold.
type cellMerger struct {
	below []area       // those that no row has reached yet
	open  []mergedCell // by their columns
	cells []Cell
}

type mergedCell struct {
	area
	cell Cell // without a value if the corner is blank
}

// apply takes the rows in order. more are areas that begin in this row, and are filled as merged cells are. A row that
// shows nothing of its own comes back blank, since it only makes the row above it taller.
func (m *cellMerger) apply(row Row, more []area) (Row, error) {
	if len(m.below)+len(m.open)+len(more) == 0 {
		return row, nil
	}
	if err := m.advance(row, more); err != nil {
		return Row{}, err
	}
	m.cells = m.cells[:0]
	rest, inherited := row.Cells, 0
	for _, merged := range m.open {
		for ; len(rest) > 0 && rest[0].Column <= int(merged.right); rest = rest[1:] {
			if rest[0].Column < int(merged.left) {
				m.cells = append(m.cells, rest[0])
			}
		}
		if len(merged.cell.Value) == 0 {
			continue
		}
		merged.cell.Continued = int(merged.top) < row.Number
		if m.cells = append(m.cells, merged.cell); merged.cell.Continued {
			inherited++
			row.mergedFrom = min(cmp.Or(row.mergedFrom, row.Number), int(merged.top))
		}
	}
	m.cells = append(m.cells, rest...)
	if row.Cells = m.cells; len(m.cells) == inherited {
		row.Cells = nil
	}
	return row, nil
}

// advance closes the merged cells that end above a row, and opens those that have begun.
func (m *cellMerger) advance(row Row, more []area) error {
	m.open = slices.DeleteFunc(m.open, func(merged mergedCell) bool { return int(merged.bottom) < row.Number })
	begun := 0
	for begun < len(m.below) && int(m.below[begun].top) <= row.Number {
		begun++
	}
	if begun+len(more) == 0 {
		return checkExtent(row.Number, len(m.open))
	}
	for _, a := range slices.Concat(m.below[:begun], more) {
		merged := mergedCell{area: a}
		at, found := slices.BinarySearchFunc(row.Cells, int(a.left), func(cell Cell, column int) int { return cmp.Compare(cell.Column, column) })
		if found && int(a.top) == row.Number {
			merged.cell = row.Cells[at]
			merged.cell.Span = int(a.right - a.left)
		}
		if int(a.bottom) >= row.Number {
			m.open = append(m.open, merged)
		}
	}
	m.below = m.below[begun:]
	slices.SortFunc(m.open, func(a, b mergedCell) int { return cmp.Compare(a.left, b.left) })
	for i := range m.open {
		merged := &m.open[i]
		if i > 0 && merged.left <= m.open[i-1].right {
			return fmt.Errorf("two merged cells overlap at %s%d: unmerge them", ColumnName(int(merged.left)), row.Number)
		}
		if int(merged.top) == row.Number && merged.bottom > merged.top { // the next row overwrites this one's text
			merged.cell.Value = bytes.Clone(merged.cell.Value)
		}
	}
	return checkExtent(row.Number, len(m.open))
}
