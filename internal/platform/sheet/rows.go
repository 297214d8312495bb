package sheet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/tdewolff/parse/v2/xml"
)

// rowReader reads the <row> elements of a worksheet.
type rowReader struct {
	tokens *tokens
	book   *workbook
	merger cellMerger
	// uncalculated says that a spreadsheet would calculate the formulas anew, so their saved values mean nothing.
	uncalculated bool
	// trailerErr is reported at the end, since the rows usually meet the same damage and can say where it is.
	trailerErr error

	lastRow    int // the number of the last row that was read to its end
	width      int // of the widest row
	hiddenRows int
	closed     bool // </worksheet> has been seen
	inflation  inflation

	cells  []Cell
	arrays []area // of the current row's array formulas that have no value
	text   []byte // holds the values of the current row
}

func (r *rowReader) last() int { return r.lastRow }

func (r *rowReader) hidden() int { return r.hiddenRows }

func (r *rowReader) next() (Row, error) {
	for {
		kind, err := r.tokens.next()
		switch {
		case errors.Is(err, io.EOF) && !r.closed:
			return Row{}, errCutOff
		case errors.Is(err, io.EOF):
			return Row{}, cmp.Or(r.trailerErr, err)
		case err != nil:
			return Row{}, err
		case kind == xml.EndTagToken && string(r.tokens.name()) == "worksheet":
			r.closed = true // and on to the end of the stream, where its checksum is checked
		case kind == xml.StartTagToken && string(r.tokens.name()) == "dimension":
			if err := r.dimension(); err != nil {
				return Row{}, err
			}
		case kind == xml.StartTagToken && string(r.tokens.name()) == "row":
			if row, err := r.row(); err != nil || len(row.Cells) > 0 {
				return row, err
			}
		}
	}
}

// dimension refuses a sheet by the range that it claims, such as A1:X5000, before any of it is read.
func (r *rowReader) dimension() error {
	var rows, columns int
	_, err := r.tokens.tag(func(name, value []byte) {
		if _, corner, _ := bytes.Cut(value, []byte(":")); string(name) == "ref" {
			rows, columns = rowOf(corner), columnOf(corner)+1 // an invalid range gives 0
		}
	})
	return cmp.Or(err, checkExtent(rows, columns))
}

func checkExtent(rows, columns int) error {
	if float64(rows)*float64(columns) > maxCells {
		return fmt.Errorf("it spans %d rows of %d columns, over the limit of %d cells: copy the data to a new sheet", rows, columns, maxCells)
	}
	return nil
}

func (r *rowReader) row() (Row, error) {
	number, hidden := r.lastRow+1, false
	open, err := r.tokens.tag(func(name, value []byte) {
		switch string(name) {
		case "r":
			number, _ = strconv.Atoi(string(value)) // 0 is refused below
		case "hidden":
			hidden = isTrue(string(value))
		}
	})
	switch {
	case err != nil:
		return Row{}, err
	case number > MaxRows:
		return Row{}, errManyRows
	case number <= r.lastRow:
		return Row{}, errors.New("its rows are out of order")
	}
	r.cells, r.text, r.arrays = r.cells[:0], r.text[:0], r.arrays[:0]
	for column := -1; open; r.width = max(r.width, column+1) {
		head := cellHead{Cell: Cell{Column: column + 1, Kind: Number}}
		if raw, plain := r.tokens.plainCell(head.set); plain {
			c, err := content{text: appendText(r.text, raw, true), value: true}.tidied(len(r.text))
			if err := cmp.Or(head.check(column), err); err != nil {
				return Row{}, err
			}
			if column, err = head.Column, r.add(head, c); err != nil {
				return Row{}, err
			}
			continue
		}
		kind, err := r.tokens.inside()
		switch name := r.tokens.name(); {
		case kind == xml.EndTagToken && string(name) == "row":
			open = false
		case kind == xml.StartTagToken && string(name) == "c":
			column, err = r.cell(head, column)
		case kind == xml.StartTagToken && string(name) == "row":
			err = errCutOff
		}
		if err != nil {
			return Row{}, err
		}
	}
	return r.finish(Row{Number: number, Cells: r.cells}, hidden)
}

// finish fills in a row's merged cells, and checks the row against the limits.
func (r *rowReader) finish(row Row, hidden bool) (Row, error) {
	row, err := r.merger.apply(row, r.arrays)
	if err = cmp.Or(err, checkExtent(row.Number, r.width)); err != nil {
		return Row{}, err
	}
	size, formatBytes := 0, 0
	for i := range row.Cells {
		cell := &row.Cells[i]
		if size += len(cell.Value); cell.format != nil {
			formatBytes += (*cell.format)[0].codeBytes
		}
	}
	if size > maxRowBytes {
		return Row{}, errLongRow
	}
	if err := r.inflation.add(size + formatBytes); err != nil {
		return Row{}, err
	}
	if hidden && size > 0 {
		r.hiddenRows++
	}
	r.lastRow = row.Number
	return row, nil
}

// cellHead is what a cell's start tag says.
type cellHead struct {
	Cell
	shared bool
	style  int
}

func (h *cellHead) set(name, value []byte) {
	switch string(name) {
	case "r":
		h.Column = columnOf(value)
	case "s":
		h.style, _ = strconv.Atoi(string(value)) // an invalid number gives the default style
	case "t":
		h.Kind, h.shared = kindOf(value), string(value) == "s"
	}
}

func (h *cellHead) check(last int) error {
	switch {
	case h.Column >= MaxColumns:
		return errManyColumns
	case h.Column <= last:
		return errors.New("the cells of a row are out of order")
	}
	return nil
}

// cell reads the cell after the column last, and returns its column.
func (r *rowReader) cell(head cellHead, last int) (int, error) {
	open, err := r.tokens.tag(head.set)
	if err = cmp.Or(err, head.check(last)); err != nil || !open {
		return head.Column, err
	}
	c, err := r.tokens.content(r.text)
	if err != nil {
		return 0, err
	}
	return head.Column, r.add(head, c)
}

// add takes a cell whose content has been appended to the row's text.
func (r *rowReader) add(head cellHead, c content) (err error) {
	if index := c.text[len(r.text):]; head.shared && len(index) > 0 {
		if c.text, err = r.book.shared.appendAt(c.text[:len(r.text)], index); err != nil {
			return err
		}
	}
	cell := head.Cell
	cell.Value, r.text = c.text[len(r.text):], c.text
	switch {
	case len(r.text) > maxRowBytes:
		return errLongRow
	case c.formula && (r.uncalculated || len(cell.Value) == 0 && (!c.value || cell.Kind == Number)):
		cell.Kind, cell.problem, cell.Value = Problem, uncalculated, []byte("a formula without a saved value")
		if c.array != (area{}) {
			r.arrays = append(r.arrays, c.array)
		}
	case cell.Kind == Number:
		if cell.format = r.book.styles.format(head.style); cell.format != nil && (*cell.format)[0].isDate() {
			r.readDate(&cell)
		}
	}
	if len(cell.Value) > 0 {
		r.cells = append(r.cells, cell)
	}
	return nil
}

// readDate turns a number that is formatted as a date into that date.
func (r *rowReader) readDate(cell *Cell) {
	days, err := strconv.ParseFloat(string(cell.Value), 64)
	if err != nil {
		return
	}
	if text, ok := (*cell.format)[0].appendDate(r.text, days, r.book); ok {
		cell.Kind, cell.Value, r.text = Date, text[len(r.text):], text
	}
}

func kindOf(attribute []byte) Kind {
	switch string(attribute) {
	case "n":
		return Number
	case "b":
		return Bool
	case "e":
		return Problem
	default:
		return Text
	}
}

// columnOf reads the letters of a reference such as AB12.
func columnOf(reference []byte) int {
	column := 0
	for _, b := range reference {
		if b < 'A' || b > 'Z' || column > MaxColumns {
			break
		}
		column = column*26 + int(b-'A') + 1
	}
	return column - 1
}
