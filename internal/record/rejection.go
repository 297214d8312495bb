package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/sheet"
	"github.com/sluice/sluice/models"
)

const mendMark = "#MEND "

func (p *Parser) rejection(row sheet.Row, reason error) *models.RejectedRow {
	rejected := &models.RejectedRow{URI: p.uri, Row: row.Number, Reason: reason.Error(), Cells: map[string]string{}}
	for _, cell := range row.Cells {
		if index, known := p.columns[cell.Column]; known {
			rejected.Cells[p.Type.Columns[index].Name] = connect.Text(string(cell.Value))
		}
	}
	return rejected
}

// reject blames one column. The row will be mended in another file, without this one's zone, date system, decimal mark
// and kinds of cell, so each cell is kept in a form that means the same there.
func (p *Parser) reject(row sheet.Row, index int, reason error) *models.RejectedRow {
	rejected := p.rejection(row, reason)
	rejected.Column = p.Type.Columns[index].Name
	rejected.Value = rejected.Cells[rejected.Column]
	for _, cell := range row.Cells {
		if other, known := p.columns[cell.Column]; known {
			column := p.Type.Columns[other]
			if _, err := column.encode(nil, cell, p.meant); err == nil && other != index {
				rejected.Cells[column.Name] = column.portable(cell, p.meant)
			} else {
				rejected.Cells[column.Name] = column.unmended(rejected.Cells[column.Name])
			}
		}
	}
	return rejected
}

// portable is for a cell that reads.
func (c Column) portable(cell sheet.Cell, meant Conventions) string {
	switch c.format.(type) {
	case moment:
		if t, err := meant.Date(string(cell.Value)); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	case integer, numeric:
		if value, err := meant.plain(string(cell.Value), false); err == nil && cell.Kind == sheet.Text {
			return value
		}
	}
	return string(shown(cell))
}

// unmended marks a value that was refused, if it would pass as plain text: as 15.000, #N/A and a rounded id would.
func (c Column) unmended(value string) string {
	if _, err := c.encode(nil, sheet.Cell{Value: []byte(value)}, Conventions{Zone: time.UTC}); err != nil {
		return value
	}
	return mendMark + value
}

// rejectWhole is for a row whose cells may not be under their headers.
func (p *Parser) rejectWhole(row sheet.Row) *models.RejectedRow {
	rejected, values := p.rejection(row, row.Flaw), make([]string, row.Cells[len(row.Cells)-1].Column+1)
	for _, cell := range row.Cells {
		values[cell.Column] = string(cell.Value)
	}
	rejected.Value = connect.Text(strings.Join(values, string(p.meant.Delimiter)))
	return rejected
}

// Describe says in a line which cell had a row rejected, and why.
func (t *Type) Describe(rejected *models.RejectedRow) string {
	const longest = 40
	place := fmt.Sprintf("row %d", rejected.Row)
	if index := t.index(rejected.Column); index >= 0 {
		if place += ", " + t.Columns[index].Label(); t.Columns[index].Header != "" {
			place += " (" + rejected.Column + ")"
		}
	}
	if value := []rune(rejected.Value); len(value) > longest {
		place += fmt.Sprintf(" %q", string(value[:longest])+"…")
	} else if len(value) > 0 {
		place += fmt.Sprintf(" %q", rejected.Value)
	}
	return place + ": " + rejected.Reason
}
