package cells

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/platform/sheet"
)

var (
	signs = strings.NewReplacer("−", "-", "’", "'", "¥ ", "", "¥", "")

	ambiguousNumber = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	withPoint       = regexp.MustCompile(`^[+-]?(\d*\.\d+([eE][+-]?\d+)?|[1-9]\d{0,2}((,\d{3})+(\.\d*)?|([ ']\d{3})+\.\d*))$`)
	withComma       = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(([. ']\d{3})+,\d+|(\.\d{3}){2,})$`)
	loneComma       = regexp.MustCompile(`^[+-]?\d+,\d+([eE][+-]?\d+)?$`)
	// mayBeTypo matches a number such as 18,000 with one digit too few or too many.
	mayBeTypo = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},(\d\d|\d{4})$`)
	spaced    = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([ ']\d{3})+$`)
	// In a CSV file, Excel saves a number of 12 digits or more as it displays it, rounded to six digits.
	roundedByExcel = regexp.MustCompile(`^-?\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$`)

	toPlain = map[DecimalMark]*strings.Replacer{
		Point: strings.NewReplacer(",", "", " ", "", "'", ""),
		Comma: strings.NewReplacer(".", "", " ", "", "'", "", ",", "."),
	}
)

func normalizeNumber(value string) string { return signs.Replace(norm.NFKC.String(value)) }

// decimalMarkOf returns the mark that a value shows, as 12,5, 1,234,567 and ¥15,000 do, or "".
func decimalMarkOf(value string) DecimalMark {
	if !strings.ContainsAny(value, ".,．，") {
		return ""
	}
	yenWithComma := strings.ContainsAny(value, "¥￥") && strings.ContainsAny(value, ",，")
	switch value = normalizeNumber(value); {
	case ambiguousNumber.MatchString(value) && !yenWithComma:
		return ""
	case withPoint.MatchString(value):
		return Point
	case withComma.MatchString(value), loneComma.MatchString(value):
		return Comma
	}
	return ""
}

// stripSeparators removes the separators from a typed number. thousands says that the column can hold 1,000 or more.
func (c Conventions) stripSeparators(value string, thousands bool) (string, error) {
	mark := decimalMarkOf(value)
	switch value = normalizeNumber(value); {
	case c.Delimiter != 0 && roundedByExcel.MatchString(value):
		return "", errors.New("a spreadsheet has rounded this number: format the column as a number, and save the file again")
	case ambiguousNumber.MatchString(value) && !thousands:
		return strings.Replace(value, ",", ".", 1), nil
	case ambiguousNumber.MatchString(value) && mark != "": // its currency sign has settled it
	case ambiguousNumber.MatchString(value):
		if mark = c.markOfAmbiguous(value); mark == "" {
			return "", fmt.Errorf(`ambiguous, and its column does not settle the decimal mark: give --decimal "." or --decimal ",", or write %s or %s0`,
				toPlain[Point].Replace(strings.Replace(value, ".", "", 1)), strings.Replace(value, ",", ".", 1))
		}
	case loneComma.MatchString(value) && c.Delimiter != ';' && c.decimalMark() != Comma:
		// Among numbers with a decimal point, 15,00 may be a typo for 15,000. Files with semicolons usually have decimal commas.
		if c.survey == nil {
			return "", errors.New("not a number: write a point in place of a decimal comma")
		}
		return "", errors.New(`it has a decimal comma or may lack a digit, and others in its column have a point or group thousands: ` +
			`write a point, or give --decimal ","`)
	case spaced.MatchString(value):
		mark = Point
	case mark == "":
		return value, nil
	}
	return toPlain[mark].Replace(value), nil
}

// markOfAmbiguous returns the decimal mark for a value such as 15,000 or 15.000, or "" if it is unknown. A spreadsheet delimits
// cells with commas only in locales where the comma is not the decimal mark.
func (c Conventions) markOfAmbiguous(value string) DecimalMark {
	mark := c.decimalMark()
	if mark == "" && c.Delimiter == ',' && strings.Contains(value, ",") && !c.survey.of(c.column).decimal.mixed {
		return Point
	}
	return mark
}

// ErrNotANumber is the error of a value that is no number in any form.
var ErrNotANumber = errors.New("not a number")

// Scaled returns a cell's number times 10^scale, rounded half away from zero. thousands says that the column can hold 1,000 or
// more.
func (c Conventions) Scaled(cell sheet.Cell, scale int32, thousands bool) (*big.Int, error) {
	const largestExponent = 400 // past any double; beyond it, rounding takes time without bound
	if len(cell.Value) > maxValueBytes {
		return nil, ErrNotANumber
	}
	value, err := string(cell.Value), error(nil)
	if cell.Kind == sheet.Text {
		if value, err = c.stripSeparators(value, thousands); err != nil {
			return nil, err
		}
	}
	d, err := decimal.NewFromString(value)
	if err != nil || strings.Contains(value, ".-") || strings.Contains(value, ".+") { // it takes ".-5"
		return nil, ErrNotANumber
	}
	if d.Exponent() > largestExponent || d.Exponent() < -largestExponent {
		return nil, errors.New("out of range")
	}
	return d.Round(scale).Coefficient(), nil
}

// PortableNumber writes a cell's number in a form that is read the same way in any file. thousands is as for Scaled.
func (c Conventions) PortableNumber(cell sheet.Cell, thousands bool) string {
	value := string(cell.Unformatted())
	if plain, err := c.stripSeparators(value, thousands); err == nil && cell.Kind == sheet.Text {
		value = plain
	}
	if ambiguousNumber.MatchString(value) {
		value += "0"
	}
	return value
}
