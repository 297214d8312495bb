package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// MaxTags is the most tags that one list may hold.
const MaxTags = 10_000

// maxDaysAhead is how far in the future a date that ranks a row may be. It allows for wrong time zones and clocks.
const maxDaysAhead = 7

var errFarAhead = fmt.Errorf("it is more than %d days ahead, and would outrank every correction until then: write the right date", maxDaysAhead)

// Record is a row of a file that can be stored.
type Record struct {
	Key  string
	Rank Rank
	// Tuples are its source rows, in the format of binary COPY. They are valid until the next row is parsed.
	Tuples []byte
}

// Rank orders the rows of one file that share a key.
type Rank struct{ freshness, published int64 }

// Below reports whether r loses to other.
func (r Rank) Below(other Rank) bool {
	return r.freshness < other.freshness || r.freshness == other.freshness && r.published < other.published
}

// Parser turns the rows of one file into records.
type Parser struct {
	*Layout
	uri         string
	conventions cells.Conventions
	undated     []byte
	fields      uint16
	published   int // indexes of columns, or -1
	freshness   int
	tags        int

	// typeColumns maps each column of the sheet to the type's column. A merged header applies to all the columns that it covers.
	typeColumns    []int
	spelledHeaders []string // each of the type's columns as the file's header spells it
	// headerless is the first column that has a value and no header, or -1.
	headerless    int
	latestAllowed int64 // the last time that may rank a row

	values  [][]byte // by the type's column; empty for NULL
	filled  []bool   // by the type's column
	bad     []badCell
	scratch []byte
	tuples  []byte
}

// Parser returns a parser for the file at uri. Rows without a date of their own were published at undated.
func (l *Layout) Parser(uri string, meant cells.Conventions, undated time.Time) *Parser {
	t := l.Type
	p := &Parser{
		Layout: l, uri: uri, conventions: meant, undated: appendTime(nil, undated),
		fields:    uint16(len(t.SourceColumns())), //nolint:gosec // a few dozen
		published: t.index(published), freshness: t.index(t.Freshness), tags: t.index(tagList),
		values: make([][]byte, len(t.Columns)), filled: make([]bool, len(t.Columns)), headerless: -1, latestAllowed: math.MaxInt64,
	}
	p.typeColumns, p.spelledHeaders = l.placeColumns()
	if !meant.Now.IsZero() {
		p.latestAllowed = meant.Now.AddDate(0, 0, maxDaysAhead).UnixMicro() - postgresEpochMicros
	}
	return p
}

// Parse returns a row as a record, or else why it cannot be stored.
func (p *Parser) Parse(row sheet.Row) (Record, *RejectedRow) {
	if row.Flaw != nil {
		return Record{}, p.rejectWhole(row)
	}
	clear(p.values)
	clear(p.filled)
	p.scratch, p.tuples, p.bad = p.scratch[:0], p.tuples[:0], p.bad[:0]
	for _, cell := range row.Cells {
		index, err := p.columnFor(cell)
		if index < 0 {
			continue
		}
		if p.filled[index] = true; err == nil {
			err = p.encode(index, cell)
		}
		if err != nil {
			p.bad = append(p.bad, badCell{index, cell, err})
		}
	}
	if p.checkRow(row); len(p.bad) > 0 {
		return Record{}, p.reject(row)
	}
	if len(p.values[p.published]) == 0 {
		p.values[p.published] = p.undated
	}
	key := p.Type.keyOf(string(p.values[0]))
	if p.tags < 0 {
		p.appendTuple(Hash(key+"_"+p.uri), key)
	} else if err := p.appendTags(key); err != nil {
		p.addBadCell(row, p.tags, err)
		return Record{}, p.reject(row)
	}
	return Record{key, Rank{p.micros(p.freshness), p.micros(p.published)}, p.tuples}, nil
}

func (p *Parser) encode(index int, cell sheet.Cell) error {
	encoded, err := p.Type.Columns[index].encode(p.scratch, cell, p.conventions)
	if err != nil {
		return err
	}
	p.values[index], p.scratch = encoded[len(p.scratch):], encoded
	if (index == p.published || index == p.freshness) && p.micros(index) > p.latestAllowed {
		return errFarAhead
	}
	return nil
}

// checkRow rejects a row as a whole: one without a key, a total, a note, or an undated row in a folder of the future.
func (p *Parser) checkRow(row sheet.Row) {
	switch {
	case !p.filled[0]:
		p.addBadCell(row, 0, errors.New("no key: the cell is blank"))
	case len(p.bad) > 0:
	case p.isTotal(row):
		p.addBadCell(row, 0, errors.New("a row of totals, not a record: delete it"))
	case p.isNote(row):
		p.addBadCell(row, 0, errors.New("a note, not a record: delete it, or fill in another of its cells"))
	case len(p.values[p.published]) == 0 && microsOf(p.undated) > p.latestAllowed:
		p.addBadCell(row, p.published, fmt.Errorf("it has no date, and its folder's is more than %d days ahead: move the file to the right day", maxDaysAhead))
	}
}

// micros returns the time in a column in microseconds. NULL is lower than every time.
func (p *Parser) micros(index int) int64 {
	if index < 0 || len(p.values[index]) == 0 {
		return math.MinInt64
	}
	return microsOf(p.values[index])
}

func microsOf(encoded []byte) int64 {
	return int64(binary.BigEndian.Uint64(encoded)) //nolint:gosec // two's complement is the format
}

func (p *Parser) appendTuple(id, key string) {
	p.tuples = binary.BigEndian.AppendUint16(p.tuples, p.fields)
	p.tuples = appendField(appendField(appendField(p.tuples, id), key), p.uri)
	for index, column := range p.Type.Columns {
		if p.Type.stores(column) {
			p.tuples = appendField(p.tuples, p.values[index])
		}
	}
}

// appendTags writes a source row for each tag, and for an empty list one without a tag.
func (p *Parser) appendTags(key string) error {
	seen := map[string]bool{}
	for name := range bytes.SplitSeq(p.values[p.tags], []byte(",")) {
		name := string(bytes.TrimSpace(name))
		if name == "" || seen[name] {
			continue
		}
		if len(seen) == MaxTags {
			return fmt.Errorf("over the limit of %d tags", MaxTags)
		}
		id, seq := Hash(name), binary.BigEndian.AppendUint32(nil, uint32(len(seen))) //nolint:gosec // bounded above
		seen[name] = true
		p.appendTuple(Hash(key+"_"+id+"_"+p.uri), key)
		p.tuples = appendField(appendField(appendField(p.tuples, id), name), seq)
	}
	if len(seen) == 0 {
		p.appendTuple(Hash(key+"__"+p.uri), key)
		p.tuples = appendField(appendField(appendField(p.tuples, ""), ""), "")
	}
	return nil
}

// appendField writes an empty value as NULL.
func appendField[T string | []byte](to []byte, value T) []byte {
	if len(value) == 0 {
		return binary.BigEndian.AppendUint32(to, math.MaxUint32)
	}
	return append(binary.BigEndian.AppendUint32(to, uint32(len(value))), value...) //nolint:gosec // a cell has at most 1 MiB
}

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
