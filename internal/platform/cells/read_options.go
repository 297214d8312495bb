package cells

import (
	"cmp"
	"fmt"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/platform/choice"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// DateOrder says whether 03/04/2025 is in April or in March.
type DateOrder string

// The orders of a date that ends with its year.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// UnmarshalText refuses any other order.
func (o *DateOrder) UnmarshalText(text []byte) error {
	return choice.Read(o, text, DayFirst, MonthFirst)
}

// DecimalMark says whether 1.234 is a little over one or a little over a thousand.
type DecimalMark string

// The marks before a number's decimals.
const (
	Point DecimalMark = "."
	Comma DecimalMark = ","
)

// UnmarshalText refuses any other mark.
func (m *DecimalMark) UnmarshalText(text []byte) error {
	if err := choice.Read(m, text, Point, Comma); err != nil {
		return markError{err}
	}
	return nil
}

// markError quotes the choices, which cannot be told apart in a plain list.
type markError struct{ error }

func (markError) Error() string   { return `the decimal mark is "." or ","` }
func (e markError) Unwrap() error { return e.error }

// ReadOptions say what a file does not say about itself. Each may be left out.
type ReadOptions struct {
	// Encoding is that of text without a byte-order mark.
	Encoding sheet.Encoding `json:"encoding,omitempty"`
	// Sheet names the sheet of a workbook to read, in place of the first visible one.
	Sheet string `json:"sheet,omitempty"`
	// Dates and Decimal apply to the columns whose own values do not settle them.
	Dates   DateOrder   `json:"dates,omitempty"`
	Decimal DecimalMark `json:"decimal,omitempty"`
}

// Check refuses options that a user got wrong.
func (o ReadOptions) Check() error {
	const longestName = 255 // Excel allows 31 characters
	var err error
	switch {
	case o.Dates != "" && o.Dates != DayFirst && o.Dates != MonthFirst:
		err = fmt.Errorf("the order of dates is %s or %s", DayFirst, MonthFirst)
	case o.Decimal != "" && o.Decimal != Point && o.Decimal != Comma:
		err = markError{}
	case utf8.RuneCountInString(o.Sheet) > longestName || connect.Text(o.Sheet) != o.Sheet:
		err = fmt.Errorf("the name of a sheet is text of up to %d characters", longestName)
	default:
		err = o.Encoding.Check()
	}
	if err != nil {
		return fault.Usage.New("%w", err)
	}
	return nil
}

// Or returns the options, with each empty one taken from others.
func (o ReadOptions) Or(others ReadOptions) ReadOptions {
	return ReadOptions{
		Encoding: cmp.Or(o.Encoding, others.Encoding), Sheet: cmp.Or(o.Sheet, others.Sheet),
		Dates: cmp.Or(o.Dates, others.Dates), Decimal: cmp.Or(o.Decimal, others.Decimal),
	}
}
