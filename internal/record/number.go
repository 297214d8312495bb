package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/sheet"
)

var errNotANumber = errors.New("not a number")

type integer struct{ bits int }

func (f integer) encode(to []byte, cell sheet.Cell, c Conventions) ([]byte, error) {
	if isDash(cell.Value) {
		return to, nil
	}
	n, err := strconv.ParseInt(string(cell.Value), 10, f.bits)
	if err != nil {
		rounded, err := c.scaled(cell, 0, true)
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

func (f numeric) encode(to []byte, cell sheet.Cell, c Conventions) ([]byte, error) {
	if isDash(cell.Value) {
		return to, nil
	}
	n, fits := int64(0), c.Delimiter != ';'
	if fits {
		n, fits = plainScaled(cell.Value, f.scale)
	}
	if !fits {
		scaled, err := c.scaled(cell, f.scale, f.precision-f.scale > 3)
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

func powerOfTen(n int32) int64 { return int64(math.Pow10(int(n))) } // exact up to 10^22

// plainScaled is scaled for digits with at most a point, which nearly every number is, without its big integers.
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
	var digits [7]int64 // the least first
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

// scaled returns a cell's number times 10^scale, rounded half away from zero. thousands says that the column holds such.
func (c Conventions) scaled(cell sheet.Cell, scale int32, thousands bool) (*big.Int, error) {
	const longest, largestExponent = 100, 400 // past any double; beyond them, rounding takes time without bound
	if len(cell.Value) > longest {
		return nil, errNotANumber
	}
	value, err := string(cell.Value), error(nil)
	if cell.Kind == sheet.Text && (c.Delimiter == ';' || strings.Trim(value, "0123456789.") != "" || strings.Count(value, ".") > 1) {
		if value, err = c.plain(value, thousands); err != nil {
			return nil, err
		}
	}
	d, err := decimal.NewFromString(value)
	if err != nil || strings.Contains(value, ".-") || strings.Contains(value, ".+") { // it takes ".-5"
		return nil, errNotANumber
	}
	if d.Exponent() > largestExponent || d.Exponent() < -largestExponent {
		return nil, errors.New("out of range")
	}
	return d.Round(scale).Coefficient(), nil
}

var (
	signs = strings.NewReplacer("−", "-", "’", "'", "¥ ", "", "¥", "")

	eitherWay       = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	groupedForPoint = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}((,\d{3})+|([ ']\d{3})+)(\.\d*)?$`)
	groupedForComma = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(([. ']\d{3})+,\d+|(\.\d{3}){2,})$`)
	decimalComma    = regexp.MustCompile(`^[+-]?\d+,\d+([eE][+-]?\d+)?$`)
	// Excel saves a number of 12 digits or more as it shows it, in six.
	shortened = regexp.MustCompile(`^-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)

	forPoint = strings.NewReplacer(",", "", " ", "", "'", "")
	forComma = strings.NewReplacer(".", "", " ", "", "'", "", ",", ".")
)

// plain takes the separators out of a number as people write it. A spreadsheet puts semicolons between cells where
// the comma is the decimal mark, so only there may a lone comma be one.
func (c Conventions) plain(value string, thousands bool) (string, error) {
	value, semicolons := signs.Replace(norm.NFKC.String(value)), c.Delimiter == ';'
	switch {
	case c.Delimiter != 0 && shortened.MatchString(value):
		return "", errors.New("a spreadsheet has rounded this number: format the column as a number, and save the file again")
	case semicolons && eitherWay.MatchString(value) && thousands:
		return "", fmt.Errorf("ambiguous in a file with semicolons: write %s, or give another number of decimals than three",
			strings.NewReplacer(",", "", ".", "").Replace(value))
	case semicolons && decimalComma.MatchString(value), groupedForComma.MatchString(value):
		return forComma.Replace(value), nil
	case groupedForPoint.MatchString(value):
		return forPoint.Replace(value), nil
	case decimalComma.MatchString(value):
		return "", errors.New("not a number: a decimal comma is read only in a file with semicolons, so write a point")
	}
	return value, nil
}
