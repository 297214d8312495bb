// Package sheet reads and writes tables as streams: one sheet of a workbook, or delimited text. Either may be in a zip.
//
// Workbooks are read with a lexer and not with a conforming XML parser, which stops at characters that real files
// hold, such as U+FFFE. It is strict where data could be lost: a sheet that is cut off or fails its checksum is an
// error. Errors that are the file's fault are of the kind fault.Invalid.
package sheet

import (
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
)

// Limits on what a file may hold. Real files have a few thousand rows, in a few megabytes.
const (
	MaxInflatedBytes = 4 << 30
	MaxRows          = 1 << 20 // as in Excel
	MaxColumns       = 1 << 14 // as in Excel
	maxCells         = 500_000_000
	MaxCellBytes     = 1 << 20
	maxRowBytes      = 16 << 20
	maxSharedTexts   = 20_000_000
)

var (
	errManyRows    = fmt.Errorf("it is over the limit of %d rows: split it into parts", MaxRows)
	errManyColumns = fmt.Errorf("it is over the limit of %d columns", MaxColumns)
	errLongCell    = errors.New("a cell is over the limit of 1 MiB")
	errLongRow     = errors.New("a row is over the limit of 16 MiB")
)

// Row is a row that is not blank. It is valid until the next one is read.
type Row struct {
	Number int // from 1, as a spreadsheet shows it
	Cells  []Cell
	// Flaw says why the cells of a row below the header may not be under their headers.
	Flaw error

	width   int  // of a row of delimited text, its blank cells too
	unended bool // no line end follows it
	// mergedFrom is the first row of the merged cells that reach into this one from above, or 0.
	mergedFrom int
}

// Options say how a file is read.
type Options struct {
	// Name is the file's name. A zip is read as one under any name. Anything else is text, unless the name ends in .zip or .xlsx.
	Name string
	// Encoding is that of text without a byte-order mark.
	Encoding Encoding
	// Sheet names the sheet of a workbook to read. Left out, it is the first that is visible.
	Sheet string
	// IsHeader recognizes the header of a column. It is used to find the delimiter and the header row.
	IsHeader func([]byte) bool
	// MinHeaders is how many known headers a sheet needs to count as a table.
	MinHeaders int
}

// Reader reads the rows of a table.
type Reader struct {
	// Date1904 says that the workbook counts days from 1904, not from 1900.
	Date1904 bool
	// Delimiter is 0 for a workbook.
	Delimiter byte

	file      spool.File
	options   Options
	rows      rows
	book      *workbook // nil for text
	sheet     worksheet
	hasMerged bool
	fences    fences
	leftovers bool // LibreOffice may have saved it
	closers   []io.Closer
	err       error // kept, so that further reads cannot make a broken file look complete

	ahead []Row // read in search of the header
	shape *tableShape
}

// rows reads the rows of one file format.
type rows interface {
	next() (Row, error)
	// last is the number of the last row that was read to its end.
	last() int
	// hidden counts the rows so far that are not blank and that a spreadsheet does not show.
	hidden() int
}

// Open opens an .xlsx workbook, delimited text, or a zip that holds one of those.
func Open(file spool.File, options Options) (*Reader, error) {
	r := &Reader{file: file, options: options}
	if options.IsHeader == nil {
		r.options.IsHeader = func([]byte) bool { return false }
	}
	if err := r.open(file); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Reopen returns another reader of the same table, at its start.
func (r *Reader) Reopen() (*Reader, error) { return Open(r.file, r.options) }

// HiddenRows counts the rows read so far that are hidden or filtered out. They are read like any other.
func (r *Reader) HiddenRows() int { return r.rows.hidden() }

// Next returns the next row. It returns io.EOF only once the file has proved complete.
func (r *Reader) Next() (Row, error) {
	for {
		if len(r.ahead) > 0 {
			row := r.ahead[0]
			if r.ahead = r.ahead[1:]; r.shape.accept(&row) {
				return row, nil
			}
		} else if row, err := r.read(); err != nil || r.shape.accept(&row) {
			return row, err
		}
	}
}

func (r *Reader) read() (Row, error) {
	if r.err != nil {
		return Row{}, r.err
	}
	row, err := r.rows.next()
	for ; err == nil; row, err = r.rows.next() {
		if r.leftovers {
			row.Cells = decodeLeftovers(row.Cells)
		}
		if len(row.Cells) > 0 && r.fences.accept(&row) {
			break
		}
	}
	if r.err = err; err != nil && !errors.Is(err, io.EOF) {
		if r.err = invalid(err, "the file cannot be read: %w", err); r.rows.last() > 0 {
			r.err = invalid(err, "the file cannot be read past row %d: %w", r.rows.last(), err)
		}
	}
	return row, r.err
}

func (r *Reader) failed() bool { return r.err != nil && !errors.Is(r.err, io.EOF) }

// invalid returns an error of the kind fault.Invalid, unless err is a failure of this machine's disk.
func invalid(err error, format string, args ...any) error {
	if errors.Is(err, spool.ErrDisk) {
		return err
	}
	return fault.Invalid.New(format, args...)
}

// Close frees what the reader holds.
func (r *Reader) Close() error {
	var err error
	for _, closer := range r.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// ColumnName is a column's name in a spreadsheet: A for 0, AA for 26.
func ColumnName(column int) string {
	name := ""
	for column++; column > 0; column = (column - 1) / 26 {
		name = string(rune('A'+(column-1)%26)) + name
	}
	return name
}
