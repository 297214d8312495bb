package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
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

// checkNumberKind refuses a cell that a spreadsheet stores as a number and shows as something else.
func checkNumberKind(cell sheet.Cell) error {
	switch cell.Kind { //nolint:exhaustive // the other kinds may be numbers
	case sheet.Date:
		return errors.New("not a number: the cell is formatted as a date or a time")
	case sheet.Bool:
		return cells.ErrNotANumber
	}
	return nil
}

type integer struct{ bits int }

func (f integer) encode(to []byte, cell sheet.Cell, c cells.Conventions) ([]byte, error) {
	if isDash(cell.Value) {
		return to, nil
	}
	if err := checkNumberKind(cell); err != nil {
		return nil, err
	}
	n, err := strconv.ParseInt(string(cell.Value), 10, f.bits)
	if err != nil {
		rounded, err := c.Scaled(cell, 0, true)
		if err != nil {
			return nil, err
		}
		if n, err = strconv.ParseInt(rounded.String(), 10, f.bits); err != nil {
			return nil, fmt.Errorf("out of range: the column holds up to %d", 1<<(f.bits-1)-1)
		}
	}
	if f.bits == 16 {
		return binary.BigEndian.AppendUint16(to, uint16(n)), nil //nolint:gosec // two's complement is the format
	}
	return binary.BigEndian.AppendUint32(to, uint32(n)), nil //nolint:gosec // two's complement is the format
}

type numeric struct{ precision, scale int32 }

func (f numeric) encode(to []byte, cell sheet.Cell, c cells.Conventions) ([]byte, error) {
	if isDash(cell.Value) {
		return to, nil
	}
	if err := checkNumberKind(cell); err != nil {
		return nil, err
	}
	n, fits := plainScaled(cell.Value, f.scale)
	if !fits || mayGroupThousands(cell) {
		scaled, err := c.Scaled(cell, f.scale, f.holdsThousands())
		if err != nil {
			return nil, err
		}
		n, fits = scaled.Int64(), scaled.IsInt64()
	}
	if limit := powerOfTen(f.precision); !fits || n >= limit || n <= -limit {
		return nil, fmt.Errorf("out of range: the column holds %d digits before the point", f.precision-f.scale)
	}
	return appendNumeric(to, n, f.scale), nil
}

// holdsThousands reports whether the column can hold 1,000 or more. If it cannot, 1.234 is not ambiguous.
func (f numeric) holdsThousands() bool { return f.precision-f.scale > 3 }

// mayGroupThousands reports whether a cell is text whose last three digits follow a point.
func mayGroupThousands(cell sheet.Cell) bool {
	point := len(cell.Value) - len(".000")
	return cell.Kind == sheet.Text && point > 0 && cell.Value[point] == '.'
}

func powerOfTen(n int32) int64 { return int64(math.Pow10(int(n))) } // exact up to 10^22

// plainScaled is a fast path of Conventions.Scaled, without big integers, for digits with at most a point. Most numbers are such.
func plainScaled(value []byte, scale int32) (n int64, ok bool) {
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	if len(whole) == 0 || len(whole)+int(scale) > 18 || len(fraction) > 30 || len(bytes.Trim(whole, "0123456789"))+len(bytes.Trim(fraction, "0123456789")) > 0 {
		return 0, false
	}
	for _, digit := range whole {
		n = n*10 + int64(digit-'0')
	}
	for i := range int(scale) {
		if n *= 10; i < len(fraction) {
			n += int64(fraction[i] - '0')
		}
	}
	if len(fraction) > int(scale) && fraction[scale] >= '5' {
		n++
	}
	return n, true
}

// appendNumeric writes n / 10^scale in PostgreSQL's binary form: four numbers, and then digits of base 10,000 that are
// aligned on the point.
func appendNumeric(to []byte, n int64, scale int32) []byte {
	var sign int64
	if n < 0 {
		n, sign = -n, 0x4000
	}
	var digits [7]int64 // the least significant first
	fractional, unit := int64(scale+3)/4, powerOfTen(scale%4)
	count := int64(0)
	if unit > 1 { // the last digit is not full
		digits[0], n, count = n%unit*(10_000/unit), n/unit, 1
	}
	for ; n > 0; n, count = n/10_000, count+1 {
		digits[count] = n % 10_000
	}
	for _, field := range [...]int64{count, count - fractional - 1, sign, int64(scale)} {
		to = binary.BigEndian.AppendUint16(to, uint16(field)) //nolint:gosec // two's complement is the format
	}
	for _, digit := range slices.Backward(digits[:count]) {
		to = binary.BigEndian.AppendUint16(to, uint16(digit)) //nolint:gosec // under 10,000
	}
	return to
}
