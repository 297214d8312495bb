package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// format checks a cell's value and appends it in PostgreSQL's binary form. For NULL it appends nothing.
type format interface {
	encode(to []byte, cell sheet.Cell, c cells.Conventions) ([]byte, error)
}

func (c Column) encode(to []byte, cell sheet.Cell, meant cells.Conventions) ([]byte, error) {
	switch {
	case cell.Kind == sheet.Problem:
		return nil, cell.Err()
	case bytes.HasPrefix(cell.Value, []byte(fixMarker)):
		return nil, errors.New("it was rejected before and has not been mended: write the right value, without " + strings.TrimSpace(fixMarker))
	}
	return c.format.encode(to, cell, meant.In(cell.Column))
}

// isDash reports whether a value is "-", which means NULL in every column but a text column.
func isDash(value []byte) bool { return string(value) == "-" }

type text struct{ max int } // in characters; 0 for any

var varchar = text{255}

func (f text) encode(to []byte, cell sheet.Cell, _ cells.Conventions) ([]byte, error) {
	return f.append(to, cell.Shown())
}

func (f text) append(to, value []byte) ([]byte, error) {
	if !utf8.Valid(value) {
		return nil, errors.New("not valid UTF-8")
	}
	if f.max > 0 && len(value) > f.max {
		if length := utf8.RuneCount(value); length > f.max {
			return nil, fmt.Errorf("too long: %d characters, and the column holds %d", length, f.max)
		}
	}
	return append(to, value...), nil
}

// identifier is text that a spreadsheet may have mistaken for a number, and so rounded to 15 digits.
type identifier struct{ isKey bool }

var (
	scientific = regexp.MustCompile(`^\d([eE]\+|[.,]\d+[eE]\+?)\d\d+$`)
	// zeroPadded matches a rounded id. Shorter ids end in zeros by chance too often, so they pass. It is applied only to keys,
	// since a doubt about another column is not worth rejecting the row.
	zeroPadded = regexp.MustCompile(`^\d{15}0{3,}$`)

	errRounded = errors.New("a spreadsheet has rounded this id: format the column as text, and fill it in again from the original")
)

// isScientific reports whether a value is in scientific notation. Its first test spares most ids the regular expression.
func isScientific(value []byte) bool {
	return len(value) > 1 && bytes.IndexByte([]byte("eE.,"), value[1]) >= 0 && scientific.Match(value)
}

func (f identifier) encode(to []byte, cell sheet.Cell, c cells.Conventions) ([]byte, error) {
	plain := cell.Unformatted()
	if cell.Kind == sheet.Number && len(plain) > sheet.KeptDigits || isScientific(plain) ||
		f.isKey && c.Delimiter != 0 && zeroPadded.Match(cell.Value) {
		return nil, errRounded
	}
	if cell.IsAmount() { // 12,345.00 is the id 12345 in a column that was formatted with its neighbours
		return varchar.append(to, plain)
	}
	return varchar.encode(to, cell, c)
}

type flag struct{}

func (flag) encode(to []byte, cell sheet.Cell, _ cells.Conventions) ([]byte, error) {
	switch strings.ToLower(string(cell.Value)) {
	case "1", "1.0", "true", "yes", "y", "是":
		return append(to, 1), nil
	case "0", "0.0", "false", "no", "n", "否":
		return append(to, 0), nil
	case "-":
		return to, nil
	}
	return nil, errors.New("not a flag: write 1 or 0, true or false, 是 or 否")
}

const postgresEpochMicros = 946_684_800_000_000 // 2000-01-01

type datetime struct{}

func (datetime) encode(to []byte, cell sheet.Cell, c cells.Conventions) ([]byte, error) {
	if isDash(cell.Value) {
		return to, nil
	}
	t, err := c.DateOf(cell)
	if err != nil {
		return nil, err
	}
	if year := t.UTC().Year(); year < 0 || year > 9999 { // PostgreSQL would hold it, but JSON could not show it
		return nil, cells.ErrNotADate
	}
	return appendTime(to, t), nil
}

func appendTime(to []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(t.UnixMicro()-postgresEpochMicros)) //nolint:gosec // two's complement is the format
}
