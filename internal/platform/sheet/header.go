package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/platform/fault"
)

// The header is looked for in this many rows that are not blank, or in this many bytes of them.
const maxHeadRows, maxHeadBytes = 50, 256 << 10

// certainHeaderCount is how many known headers end the search for the header, unless merged cells may continue it below. Searching
// further took a twentieth of the time of a sync.
const certainHeaderCount = 12

var errRowCutOff = errors.New("the file ends in the middle of this row: if it is whole, end it with a line break")

// Header reads up to the row with the most known headers, and returns it with the rows above it. After that, Next skips repeats of
// the header, which concatenated files have.
func (r *Reader) Header() (header Row, above []Row, err error) {
	head, best := r.readHead()
	if r.failed() {
		return Row{}, nil, r.err
	}
	if len(head) == 0 || r.knownHeaders(head[best]) < r.options.MinHeaders {
		if others := r.OtherSheets(); others != "" {
			return Row{}, nil, fault.Invalid.New("the sheet %s has no known header: name one that holds records with --sheet: %s", r.sheet, others)
		}
	}
	switch {
	case len(head) == 0 && r.book != nil:
		return Row{}, nil, fault.Invalid.New("the sheet %s is empty", r.sheet)
	case len(head) == 0:
		return Row{}, nil, fault.Invalid.New("the file is empty")
	}
	header = head[best]
	r.ahead, r.shape = head[best+1:], &tableShape{header: header, delimiter: r.Delimiter}
	// Rows that merged cells join to the header are a part of it.
	return header, slices.DeleteFunc(head[:best], func(row Row) bool { return header.mergedFrom > 0 && row.Number >= header.mergedFrom }), nil
}

// readHead reads the first rows, and says which of them has the most known headers.
func (r *Reader) readHead() (head []Row, best int) {
	for size, most := 0, 0; len(head) < maxHeadRows && size < maxHeadBytes && (most < certainHeaderCount || r.hasMerged); {
		row, err := r.read()
		if err != nil {
			break // read keeps it
		}
		row.Cells = slices.Clone(row.Cells)
		for i, cell := range row.Cells {
			row.Cells[i].Value = bytes.Clone(cell.Value)
			size += len(cell.Value)
		}
		if known := r.knownHeaders(row); known > most {
			best, most = len(head), known
		}
		head = append(head, row)
	}
	return head, best
}

func (r *Reader) knownHeaders(row Row) (n int) {
	for _, cell := range row.Cells {
		if r.options.IsHeader(cell.Value) {
			n++
		}
	}
	return n
}

// tableShape checks the rows of a table against its header.
type tableShape struct {
	header    Row
	delimiter byte
	width     int  // the header's, or the first row's where every row ends in a delimiter
	ragged    bool // a row has left out its last, blank cells
}

// accept reports false for a repeat of the header. It sets the Flaw of a row that is too wide or cut off.
func (s *tableShape) accept(row *Row) bool {
	if s == nil {
		return true
	}
	if slices.EqualFunc(row.Cells, s.header.Cells, func(a, b Cell) bool {
		return bytes.Equal(bytes.Trim(a.Value, "\ufeff\""), b.Value) // a joined file keeps its byte-order mark
	}) {
		return false
	}
	if s.delimiter == 0 || row.Flaw != nil {
		return true
	}
	overflows := row.Cells[len(row.Cells)-1].Column >= s.header.width
	if s.width == 0 && !overflows {
		s.width = max(s.header.width, row.width)
	}
	switch short := row.width <= s.header.Cells[len(s.header.Cells)-1].Column; {
	case overflows || row.width > s.width:
		row.Flaw = fmt.Errorf("it has %d cells and the header has %d: put double quotes round a cell that holds %q",
			row.width, s.header.width, s.delimiter)
	case short && row.unended && !s.ragged:
		row.Flaw = errRowCutOff
	case short:
		s.ragged = true
	}
	return true
}

var (
	fenceLine = regexp.MustCompile("^(```+|~~~+) ?[\\w-]*$")

	errOutsideFence = errors.New("it is outside the Markdown fence that holds the table: delete it, or move it inside")
)

// fences follows the Markdown fences round a table that was copied from a chat or a page.
type fences struct{ seen int }

// accept reports false for a line that is a fence. It sets the Flaw of a row that follows a closing fence.
func (f *fences) accept(row *Row) bool {
	if first := row.Cells[0].Value; len(row.Cells) == 1 && (first[0] == '`' || first[0] == '~') && fenceLine.Match(first) {
		f.seen++
		return false
	}
	if f.seen > 0 && f.seen%2 == 0 {
		row.Flaw = errOutsideFence
	}
	return true
}
