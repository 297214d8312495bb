package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
)

const otherEncoding = "name its encoding, as in --encoding gbk, or save it as CSV UTF-8"

var errOpenQuote = errors.New(`a quote in the next row is not closed: close it, and write a quote inside a quoted cell as ""`)

// delimited reads CSV and TSV. encoding/csv does not suit: it rewrites the line ends inside a cell, does not know a lone CR, holds
// a cell of any length, and with LazyQuotes lets an unclosed quote swallow the rest of the file.
type delimited struct {
	source    *bufio.Reader
	delimiter byte
	lossy     Encoding // the encoding, if U+FFFD in the text shows that it is the wrong one

	// backslashes is set once a cell has shown that the file writes a quote inside a quoted cell as \".
	backslashes bool
	// misquoted is set where the quotes of the current cell can be read in more than one way.
	misquoted bool

	lastRow int
	cells   []Cell
	text    []byte // holds the values of the current row
}

func (r *Reader) openDelimited(source io.Reader) error {
	text, lossy, err := r.options.Encoding.decode(source)
	if err != nil {
		return err
	}
	d := &delimited{source: bufio.NewReaderSize(text, maxHeadBytes)}
	if lossy {
		d.lossy = r.options.Encoding
	}
	head, _ := d.source.Peek(maxHeadBytes) // the decoder repeats its error when the rows get there
	if line, _, _ := bytes.Cut(head, []byte("\n")); bytes.IndexByte(line, 0) >= 0 {
		return invalid(nil, "the file is not a workbook, nor text in UTF-8: if it is UTF-16 without a byte-order mark, give --encoding utf-16le")
	}
	most := -1
	for _, delimiter := range []byte(",;\t") {
		trial := &Reader{options: r.options, rows: &delimited{source: bufio.NewReader(bytes.NewReader(head)), delimiter: delimiter}}
		known := 0
		if rows, best := trial.readHead(); len(rows) > 0 {
			known = trial.knownHeaders(rows[best])
		}
		if known > most {
			d.delimiter, most = delimiter, known
		}
	}
	r.rows, r.Delimiter, r.leftovers = d, d.delimiter, true
	return nil
}

func (d *delimited) last() int { return d.lastRow }

func (d *delimited) hidden() int { return 0 }

func (d *delimited) next() (Row, error) {
	for {
		row, err := d.row()
		switch {
		case errors.Is(err, encoding.ErrInvalidUTF8):
			return Row{}, errors.New("it is not in UTF-8 or UTF-16: " + otherEncoding)
		case err != nil:
			return Row{}, err
		case d.lossy != "" && bytes.Contains(d.text, []byte("\ufffd")):
			return Row{}, fmt.Errorf("it is not in %s: name another encoding, or save it as CSV UTF-8", d.lossy)
		case row.Number > MaxRows:
			return Row{}, errManyRows
		}
		if d.lastRow++; len(row.Cells) > 0 {
			return row, nil
		}
	}
}

func (d *delimited) row() (Row, error) {
	if _, err := d.source.Peek(1); err != nil {
		return Row{}, err
	}
	d.cells, d.text = d.cells[:0], d.text[:0]
	for column := 0; column < MaxColumns; column++ {
		start := len(d.text)
		end, err := d.cell()
		if err != nil && !errors.Is(err, io.EOF) {
			return Row{}, err
		}
		value := stripFormulaGuard(bytes.TrimSpace(dropNULs(d.text[start:])))
		switch {
		case len(value) > MaxCellBytes:
			return Row{}, errLongCell
		case len(d.text) > maxRowBytes:
			return Row{}, errLongRow
		case len(value) > 0 && d.misquoted:
			d.cells = append(d.cells, Cell{Column: column, Kind: Problem, problem: misquoted, Value: value})
		case len(value) > 0:
			d.cells = append(d.cells, Cell{Column: column, Value: value})
		}
		if end == '\r' {
			d.skip('\n')
		}
		if end != d.delimiter {
			return Row{Number: d.lastRow + 1, Cells: d.cells, width: column + 1, unended: err != nil}, nil
		}
	}
	return Row{}, errManyColumns
}

// cell appends a cell to the text, and returns the byte that ended it.
func (d *delimited) cell() (end byte, err error) {
	start, ends := len(d.text), string(d.delimiter)+"\r\n"
	d.misquoted = false
	for d.skip(' ') {
	}
	if !d.skip('"') {
		return d.upTo(ends, start)
	}
	if err := d.quoted(start, ends); err != nil {
		return 0, err
	}
	closed := len(d.text)
	end, err = d.upTo(ends, start)
	if quoted, rest := d.text[start:closed], d.text[closed:]; len(bytes.TrimSpace(rest)) > 0 {
		if bytes.ContainsAny(quoted, ends) {
			return 0, errOpenQuote
		}
		// A text such as `"Go" engineer` was typed by hand. In `"say "hi" now"`, the outer quotes may or may not be text.
		d.misquoted = d.misquoted || bytes.HasSuffix(bytes.TrimSpace(rest), []byte(`"`))
		d.text = append(d.text[:start], fmt.Sprintf(`"%s"%s`, quoted, rest)...)
	}
	return end, err
}

// quoted appends the text up to a cell's closing quote, which it reads too.
//
// A backslash before a quote is text in standard CSV, as in "C:\". It is taken for an escape once a file has one where
// the standard has no reading. Programs that escape so differ on other backslashes, so a cell with one is misquoted.
func (d *delimited) quoted(start int, ends string) error {
	for {
		from := len(d.text)
		if _, err := d.upTo(`"`, start); errors.Is(err, io.EOF) || errors.Is(err, errLongCell) && bytes.ContainsAny(d.text[start:], "\r\n") {
			return errOpenQuote
		} else if err != nil {
			return err
		}
		escaped := (len(d.text)-from-len(bytes.TrimRight(d.text[from:], `\`)))%2 == 1
		if escaped && !d.backslashes {
			d.backslashes = d.textFollows(ends)
		}
		switch {
		case escaped && d.backslashes:
			d.text[len(d.text)-1] = '"'
		case d.skip('"'):
			d.text = append(d.text, '"')
		default:
			d.misquoted = d.backslashes && bytes.IndexByte(d.text[start:], '\\') >= 0
			return nil
		}
	}
}

// textFollows reports whether what comes after a quote neither doubles that quote nor ends the cell.
func (d *delimited) textFollows(ends string) bool {
	const lookAhead = 64
	next, _ := d.source.Peek(lookAhead) // an error shows again at the next read
	rest := bytes.TrimLeft(next, " ")
	return len(rest) > 0 && next[0] != '"' && strings.IndexByte(ends, rest[0]) < 0
}

// upTo appends bytes to the cell that began at start, up to one of ends, which it reads too and returns.
func (d *delimited) upTo(ends string, start int) (byte, error) {
	for len(d.text)-start <= 2*MaxCellBytes { // it may yet be trimmed
		if _, err := d.source.Peek(1); err != nil {
			return 0, err
		}
		window, _ := d.source.Peek(d.source.Buffered())
		if at := bytes.IndexAny(window, ends); at >= 0 {
			d.text = append(d.text, window[:at]...)
			_, err := d.source.Discard(at + 1)
			return window[at], err
		}
		d.text = append(d.text, window...)
		_, _ = d.source.Discard(len(window)) // it is buffered
	}
	return 0, errLongCell
}

// skip reads the next byte if it is b. An error shows again at the next read.
func (d *delimited) skip(b byte) bool {
	next, _ := d.source.Peek(1)
	if len(next) == 0 || next[0] != b {
		return false
	}
	_, _ = d.source.Discard(1) // it is buffered
	return true
}

// isFormula reports whether a spreadsheet would run a CSV cell as a formula, ignoring any leading apostrophes.
func isFormula(value []byte) bool {
	value = bytes.TrimLeft(value, "' \t\r\n")
	return len(value) > 0 && bytes.IndexByte([]byte("=+-@"), value[0]) >= 0
}

// stripFormulaGuard removes the apostrophe that keeps a spreadsheet from running a text as a formula.
func stripFormulaGuard(value []byte) []byte {
	if len(value) > 1 && value[0] == '\'' && isFormula(value) {
		return bytes.TrimSpace(value[1:])
	}
	return value
}
