package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/platform/sheet"
)

// The values of Parser.typeColumns for a column of the sheet that is not read.
const (
	unknownHeader = -1
	noHeader      = -2
)

var (
	errSharedHeader = errors.New("its merged header covers another cell with a value: give each column a header of its own")
	// The rows under one merged key are parts of one record. Read as records, the last would replace the others.
	errContinuedKey = errors.New("the key is merged with the row above: put all of the record's values in one row")
)

// placeColumns returns the type's column for each of the sheet's, and the file's header for each of the type's.
func (l *Layout) placeColumns() (under []int, spelled []string) {
	spelled = make([]string, len(l.Type.Columns))
	for _, cell := range l.header.Cells {
		index, known := l.columns[cell.Column]
		if known {
			spelled[index] = excerpt(cell.Value)
		} else {
			index = unknownHeader
		}
		under = append(under, slices.Repeat([]int{noHeader}, cell.Column-len(under))...)
		under = append(under, slices.Repeat([]int{index}, 1+cell.Span)...)
	}
	return under, spelled
}

// columnFor returns the type's column that a cell belongs to, or a negative number if the cell is not read. It also returns an
// error if merged cells make the column's value ambiguous.
func (p *Parser) columnFor(cell sheet.Cell) (index int, err error) {
	index, other := p.columnsOf(cell)
	switch {
	case index == noHeader && p.headerless < 0:
		p.headerless = cell.Column
	case other >= 0:
		return index, fmt.Errorf("the cell is merged with the one under %s: unmerge them, and give each its own value", p.spelledHeaders[other])
	case index == 0 && cell.Continued:
		return index, errContinuedKey
	case index >= 0 && p.filled[index]:
		return index, errSharedHeader
	}
	return index, nil
}

// columnsOf returns the first two of the type's columns that a cell covers. Only a merged cell has a second.
func (p *Parser) columnsOf(cell sheet.Cell) (first, second int) {
	first = noHeader
	for column := cell.Column; column <= cell.Column+cell.Span && column < len(p.typeColumns); column++ {
		switch index := p.typeColumns[column]; {
		case first < 0:
			first = max(first, index)
		case index >= 0 && index != first:
			return first, index
		}
	}
	return first, -1
}

// HeaderlessColumn names the first column that had a value and no header, in the rows parsed so far, or returns "".
func (p *Parser) HeaderlessColumn() string { return sheet.ColumnName(p.headerless) }
