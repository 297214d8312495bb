package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/sheet"
)

// Conventions say how a file's values are meant.
type Conventions struct {
	Zone     *time.Location // of dates that name none
	Date1904 bool
	// Delimiter is 0 for a workbook.
	Delimiter byte
}

// format checks a cell's value and appends it in PostgreSQL's binary form. For NULL it appends nothing.
type format interface {
	encode(to []byte, cell sheet.Cell, c Conventions) ([]byte, error)
}

func (c Column) encode(to []byte, cell sheet.Cell, meant Conventions) ([]byte, error) {
	switch {
	case cell.Kind == sheet.Problem:
		return nil, errors.New("the cell holds an error, or a formula that was saved without its value")
	case bytes.HasPrefix(cell.Value, []byte(mendMark)):
		return nil, errors.New("it was rejected before and has not been mended: write the right value, without " + strings.TrimSpace(mendMark))
	}
	return c.format.encode(to, cell, meant)
}

// isDash reports whether a value is the mark for "none", which is text in a text column.
func isDash(value []byte) bool { return string(value) == "-" }

type text struct{ max int } // in characters; 0 for any

var varchar = text{255}

func (f text) encode(to []byte, cell sheet.Cell, _ Conventions) ([]byte, error) {
	value := shown(cell)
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

// shown is a cell as it was typed. Programs store 12345678 as 1.2345678E7, and 0.1 as 0.10000000000000001.
func shown(cell sheet.Cell) []byte {
	if cell.Kind == sheet.Number && bytes.ContainsAny(cell.Value, ".eE") {
		if number, err := strconv.ParseFloat(string(cell.Value), 64); err == nil {
			return strconv.AppendFloat(nil, number, 'f', -1, 64)
		}
	}
	return cell.Value
}

// identifier is text that a spreadsheet may have taken for a number, of which it keeps 15 digits.
type identifier struct{ isKey bool }

var (
	scientific = regexp.MustCompile(`^\d([eE]\+|[.,]\d+[eE]\+?)\d\d+$`)
	// A shorter id ends in zeros too often by chance, and so does a code that is not the key to be worth its row.
	zeroPadded = regexp.MustCompile(`^\d{15}0{3,}$`)

	errRounded = errors.New("a spreadsheet has rounded this id: format the column as text, and fill it in again from the original")
)

// isScientific spares most ids the regular expression.
func isScientific(value []byte) bool {
	return len(value) > 1 && bytes.IndexByte([]byte("eE.,"), value[1]) >= 0 && scientific.Match(value)
}

func (f identifier) encode(to []byte, cell sheet.Cell, c Conventions) ([]byte, error) {
	if cell.Kind == sheet.Number && len(shown(cell)) > sheet.KeptDigits || isScientific(shown(cell)) ||
		f.isKey && c.Delimiter != 0 && zeroPadded.Match(cell.Value) {
		return nil, errRounded
	}
	return varchar.encode(to, cell, c)
}

type flag struct{}

func (flag) encode(to []byte, cell sheet.Cell, _ Conventions) ([]byte, error) {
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
