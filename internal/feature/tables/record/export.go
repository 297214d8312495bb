package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/sluice/sluice/internal/platform/sheet"
)

// ExportQuery returns a query of the main table in key order, with the columns of a file. where is a condition on key.
func (t *Type) ExportQuery(where string) string {
	if t.IsTag() {
		return fmt.Sprintf(`
			select min(%[3]s), string_agg(tag.name, ',' order by seq, tag.name collate "C"), (select max(publish_datetime) from %[4]s where %[2]s = key)
			from (select %[2]s as key, * from %[1]s) held join tag on tag.id = tag_id where %[5]s group by key order by key`,
			t.Name, t.Key, t.Columns[0].Name, t.SourceTable(), where)
	}
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = `"` + column.Name + `"`
	}
	return fmt.Sprintf(`select %s from (select id as key, id as %s, * from %s) main where %s order by key`, strings.Join(names, ", "), t.Key, t.Name, where)
}

// ExportCells turns a row of ExportQuery, as pgx returns it, into cells that parse to the same values in any time zone.
func ExportCells(values []any) []sheet.Cell {
	cells := make([]sheet.Cell, 0, len(values))
	for column, value := range values {
		cell := sheet.Cell{Column: column, Kind: sheet.Number}
		switch v := value.(type) {
		case nil:
			continue
		case string:
			cell.Kind, cell.Value = sheet.Text, []byte(v)
		case time.Time:
			cell.Kind, cell.Value = sheet.Text, v.UTC().AppendFormat(nil, time.RFC3339Nano)
		case bool:
			if cell.Kind, cell.Value = sheet.Bool, []byte("0"); v {
				cell.Value[0] = '1'
			}
		case pgtype.Numeric:
			cell.Value = []byte(decimal.NewFromBigInt(v.Int, v.Exp).String())
		default:
			cell.Value = fmt.Append(nil, v)
		}
		cells = append(cells, cell)
	}
	return cells
}
