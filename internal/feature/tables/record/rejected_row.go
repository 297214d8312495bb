package record

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// RejectedRow is a row of a file that could not be stored, and why.
type RejectedRow struct {
	bun.BaseModel `bun:"table:sluice.rejected_row" json:"-"`

	URI    string            `bun:"uri,pk" json:"uri"`
	Type   string            `bun:"type,scanonly" json:"type"`
	Row    int               `bun:"row_number,pk" json:"row"`
	Column string            `bun:"column_name" json:"column"` // "" where the whole row is at fault
	Value  string            `bun:"value" json:"value"`
	Reason string            `bun:"reason" json:"reason"`
	Cells  map[string]string `bun:"cells,type:jsonb" json:"cells"`
	// BadCells are all the cells at fault. Column, Value and Reason are those of the first.
	BadCells []BadCell `bun:"bad_cells,type:jsonb" json:"bad_cells,omitempty"`
}

// BadCell is a cell that caused its row to be rejected.
type BadCell struct {
	Header string `json:"header"` // as the file spells it
	Column string `json:"column"`
	Value  string `json:"value"` // its first 200 characters
	Reason string `json:"reason"`
}

// Causes returns the row's bad cells. For a row that lists none, it returns one cause with the row's reason.
func (r RejectedRow) Causes() []BadCell {
	if len(r.BadCells) > 0 {
		return r.BadCells
	}
	return []BadCell{{Header: r.Column, Column: r.Column, Value: r.Value, Reason: r.Reason}}
}

// Cursor returns the paging cursor that follows this row.
func (r RejectedRow) Cursor() string { return strconv.Itoa(r.Row) + "_" + r.URI }

// fixMarker begins an exported value that the user must correct. A value that still has it is rejected again.
const fixMarker = "#MEND "

// badCell is a BadCell while its row is being parsed. A blank cell has no value.
type badCell struct {
	index  int // of the type's column
	cell   sheet.Cell
	reason error
}

// addBadCell records what is wrong with the row's cell in one of the type's columns.
func (p *Parser) addBadCell(row sheet.Row, index int, reason error) {
	bad := badCell{index: index, reason: reason}
	for _, cell := range row.Cells {
		if own, _ := p.columnsOf(cell); own == index {
			bad.cell = cell
		}
	}
	p.bad = append(p.bad, bad)
}

// excerpt is the start of a value, as text that can be stored and shown.
func excerpt(value []byte) string { return clip(connect.Text(string(value)), 200) }

func clip(text string, characters int) string {
	for at := range text {
		if characters--; characters < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// shownValue returns a bad cell as its author sees it. A number keeps its stored digits, since the user corrects that text.
func shownValue(cell sheet.Cell) []byte {
	if cell.Kind == sheet.Number {
		return cell.Value
	}
	return cell.Shown()
}

func (p *Parser) rejection(row sheet.Row, reason error) *RejectedRow {
	rejected := &RejectedRow{URI: p.uri, Row: row.Number, Reason: reason.Error(), Cells: map[string]string{}, BadCells: []BadCell{}}
	for _, cell := range row.Cells {
		if index, _ := p.columnsOf(cell); index >= 0 {
			rejected.Cells[p.Type.Columns[index].Name] = connect.Text(string(cell.Value))
		}
	}
	return rejected
}

// reject builds the rejected row from the bad cells. The user will correct it in another file, which lacks this file's time zone,
// date system, decimal mark and cell formats. So each cell is kept in a form that means the same there.
func (p *Parser) reject(row sheet.Row) *RejectedRow {
	rejected := p.rejection(row, p.bad[0].reason)
	rejected.Column, rejected.Value = p.Type.Columns[p.bad[0].index].Name, connect.Text(string(shownValue(p.bad[0].cell)))
	for _, cell := range row.Cells {
		if index, _ := p.columnsOf(cell); index >= 0 {
			rejected.Cells[p.Type.Columns[index].Name] = connect.Text(p.Type.Columns[index].portable(cell, p.conventions.In(cell.Column)))
		}
	}
	named := map[int]bool{} // a merged header may have any number of cells under it
	for _, bad := range p.bad {
		column, value := p.Type.Columns[bad.index], shownValue(bad.cell)
		if named[bad.index] {
			continue
		}
		if named[bad.index] = true; len(value) > 0 {
			rejected.Cells[column.Name] = column.markForFixing(connect.Text(string(value)))
		}
		rejected.BadCells = append(rejected.BadCells, BadCell{
			Header: cmp.Or(p.spelledHeaders[bad.index], column.Name), Column: column.Name, Value: excerpt(value), Reason: bad.reason.Error(),
		})
	}
	return rejected
}

// portable returns a valid cell in a form that is read the same way in any file.
func (c Column) portable(cell sheet.Cell, meant cells.Conventions) string {
	thousands := true
	switch f := c.format.(type) {
	case text, identifier:
		if value, err := f.encode(nil, cell, meant); err == nil {
			return string(value)
		}
	case datetime:
		if t, err := meant.DateOf(cell); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	case numeric:
		thousands = f.holdsThousands()
	}
	return meant.PortableNumber(cell, thousands)
}

// markForFixing puts fixMarker before a rejected value that another file would accept. That is so for 15.000, #N/A and a rounded
// id as plain text, and for 03/04/2025 beside a date from another file.
func (c Column) markForFixing(value string) string {
	for _, mark := range []cells.DecimalMark{cells.Point, cells.Comma} {
		settled := cells.ReadOptions{Dates: cells.DayFirst, Decimal: mark}.Settled(time.UTC)
		if _, err := c.encode(nil, sheet.Cell{Value: []byte(value)}, settled); err == nil {
			return fixMarker + value
		}
	}
	return value
}

// rejectWhole rejects a row whose cells may have slipped from under their headers.
func (p *Parser) rejectWhole(row sheet.Row) *RejectedRow {
	rejected, values := p.rejection(row, row.Flaw), make([]string, row.Cells[len(row.Cells)-1].Column+1)
	for _, cell := range row.Cells {
		values[cell.Column] = string(cell.Value)
	}
	rejected.Value = connect.Text(strings.Join(values, string(cmp.Or(p.conventions.Delimiter, '\t'))))
	return rejected
}

// DescribeRejection says in one line which cells caused a row to be rejected, and why.
func DescribeRejection(rejected *RejectedRow) string {
	const longest = 40
	var causes []string
	for _, bad := range rejected.Causes() {
		place := strings.Join(strings.Fields(bad.Header), " ")
		if bad.Header != bad.Column {
			place += " (" + bad.Column + ")"
		}
		if bad.Value != "" {
			place += fmt.Sprintf(" %q", clip(bad.Value, longest))
		}
		causes = append(causes, place+": "+bad.Reason)
	}
	if rejected.Column == "" {
		return fmt.Sprintf("row %d%s", rejected.Row, causes[0])
	}
	return fmt.Sprintf("row %d, %s", rejected.Row, strings.Join(causes, "; "))
}
