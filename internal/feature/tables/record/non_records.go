package record

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// This file recognizes the rows of a table that are not records: repeated headers, totals and notes.

var totalWords = []string{"total", "totals", "subtotal", "grandtotal", "sum", "合计", "总计", "小计", "汇总", "合計", "總計"}

// IsRepeatedHeader reports whether a row repeats the header, as in concatenated files and tables in two languages. It refuses a
// header with other columns, since the rows below that would be read into the wrong columns.
func (l *Layout) IsRepeatedHeader(row sheet.Row) (bool, error) {
	// Two cells that are not headers are enough to tell that a row is a record.
	const tried = 2
	var plain int
	for _, cell := range row.Cells {
		if _, read := l.columns[cell.Column]; !read {
			continue
		}
		if l.Type.isHeader(cell.Value) {
			break
		}
		if plain++; plain == tried {
			return false, nil
		}
	}
	other := l.Type.layout(row)
	if other.missingHeader() != nil {
		return false, nil //nolint:nilerr // it is no header, and so a record
	}
	for column, index := range other.columns {
		if own, read := l.columns[column]; !read || own != index {
			return false, fault.Invalid.New("row %d is another header, with other columns than row %d: put each table in a file of its own", row.Number, l.row)
		}
	}
	return true, nil
}

// isTotal reports whether a row is a total. Its key may be a company's name, so it also needs other cells, all numbers.
func (p *Parser) isTotal(row sheet.Row) bool {
	for index, column := range p.Type.Columns[1:] {
		switch column.format.(type) {
		case text, identifier, datetime:
			if len(p.values[index+1]) > 0 {
				return false
			}
		}
	}
	return len(row.Cells) > 1 && slices.Contains(totalWords, foldHeader(p.values[0]))
}

// isNote reports whether a row has only a key, which looks like a remark or a separator, such as "Source: HR" or "---".
func (p *Parser) isNote(row sheet.Row) bool {
	if len(row.Cells) > 1 {
		return false
	}
	key := string(p.values[0])
	_, isID := p.Type.Columns[0].format.(identifier)
	return row.Cells[0].Span > 0 || strings.HasPrefix(key, "# ") || strings.Contains(key, ": ") || strings.Contains(key, "：") ||
		isID && (strings.ContainsFunc(key, unicode.IsSpace) || slices.Contains(totalWords, foldHeader(p.values[0]))) ||
		!strings.ContainsFunc(key, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) })
}
