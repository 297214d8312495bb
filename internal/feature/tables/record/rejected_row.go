package record

import (
	"strconv"

	"github.com/uptrace/bun"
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
