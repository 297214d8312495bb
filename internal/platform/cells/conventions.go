// Package cells reads the dates and numbers in a sheet's cells, as exporters and people write them.
//
// An ambiguous value, such as 03/04/2025 or 15,000, is resolved by the other values of its column, or else by the user's
// options. It is never guessed.
package cells

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// maxValueBytes is the length of the longest text that is read as a date or a number.
const maxValueBytes = 100

// Conventions say how to interpret a file's dates and numbers.
type Conventions struct {
	Zone     *time.Location // of dates that name none
	Date1904 bool
	// Delimiter is 0 for a workbook.
	Delimiter byte
	// Now, if set, is when the file is read. A row is rejected if a date that ranks it lies far past that.
	Now time.Time

	survey *columnSurvey // nil for values that are typed one at a time, and so have no column
	column int           // the sheet's column that the value is in
}

// Conventions returns the conventions of the file that rows reads. Check Err after reading a value with them.
func (o ReadOptions) Conventions(rows *sheet.Reader, zone *time.Location) Conventions {
	return Conventions{Zone: zone, Date1904: rows.Date1904, Delimiter: rows.Delimiter, survey: &columnSurvey{rows: rows, given: o}}
}

// Settled returns conventions under which every column has the options' date order and decimal mark.
func (o ReadOptions) Settled(zone *time.Location) Conventions {
	return Conventions{Zone: zone, survey: &columnSurvey{given: o, columns: map[int]evidence{}}}
}

// In returns the conventions of one of the sheet's columns.
func (c Conventions) In(column int) Conventions {
	c.column = column
	return c
}

// Err returns the error, if any, of the extra pass over the file that finds date orders and decimal marks.
func (c Conventions) Err() error {
	if c.survey == nil {
		return nil
	}
	return c.survey.err
}

// dateOrder returns "" if neither the column's values nor the options determine the order.
func (c Conventions) dateOrder() DateOrder {
	if c.survey == nil {
		return ""
	}
	return c.survey.of(c.column).dates.or(c.survey.given.Dates)
}

// decimalMark returns "" if neither the column's values nor the options determine the mark. Without a column it is Point.
func (c Conventions) decimalMark() DecimalMark {
	if c.survey == nil {
		return Point
	}
	return c.survey.of(c.column).decimal.or(c.survey.given.Decimal)
}

// columnSurvey finds how each column of a file writes its dates and numbers, from the values that are not ambiguous. That takes an
// extra pass over the file, since the deciding value may be the last. The pass is made for the first ambiguous value, so most
// files are read only once.
type columnSurvey struct {
	rows  *sheet.Reader
	given ReadOptions

	columns map[int]evidence // nil until the pass has been made
	err     error
}

// evidence is what the survey has found in one column.
type evidence struct {
	dates   votes[DateOrder]
	decimal votes[DecimalMark]
	// grouped counts values such as 15,000. typos counts values such as 18,00, which have a decimal comma or are mistyped.
	grouped, typos int
}

// restsOnTypos reports whether the only evidence of a decimal comma is a few values that may be mistyped. They must not turn every
// 15,000 in their column into fifteen.
func (e evidence) restsOnTypos() bool {
	return e.typos > 0 && e.typos == e.decimal.count && e.typos < e.grouped
}

// votes collects what a column's values show about one question. They decide it only if they all agree.
type votes[T ~string] struct {
	first T
	mixed bool
	count int
}

func (v *votes[T]) add(vote T) {
	if vote == "" {
		return
	}
	v.first = cmp.Or(v.first, vote)
	v.mixed = v.mixed || vote != v.first
	v.count++
}

func (v votes[T]) or(given T) T {
	if v.first == "" || v.mixed {
		return given
	}
	return v.first
}

func (s *columnSurvey) of(column int) evidence {
	if s.columns == nil {
		s.columns = map[int]evidence{}
		s.err = s.read()
	}
	found := s.columns[column]
	if found.restsOnTypos() && s.rows.Delimiter != ';' { // files with semicolons come from where the decimal comma is usual
		found.decimal.mixed = true
	}
	return found
}

func (s *columnSurvey) read() error {
	rows, err := s.rows.Reopen()
	if err != nil {
		return err
	}
	defer rows.Close()
	row, _, err := rows.Header() // which is the first value, in a list without a header
	for ; err == nil; row, err = rows.Next() {
		if row.Flaw == nil {
			s.count(row)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *columnSurvey) count(row sheet.Row) {
	for _, cell := range row.Cells {
		// Most text begins with a letter, and is spared the patterns.
		if first, _ := utf8.DecodeRune(cell.Value); cell.Kind != sheet.Text || len(cell.Value) > maxValueBytes || unicode.IsLetter(first) {
			continue
		}
		value, column := string(cell.Value), s.columns[cell.Column]
		mark := decimalMarkOf(value)
		column.dates.add(dateOrderOf(value))
		column.decimal.add(mark)
		switch {
		case mark == Comma && mayBeTypo.MatchString(normalizeNumber(value)):
			column.typos++
		case mark == "" && strings.ContainsAny(value, ",，") && ambiguousNumber.MatchString(normalizeNumber(value)):
			column.grouped++
		}
		s.columns[cell.Column] = column
	}
}

// DateOrder says whether 03/04/2025 is in April or in March.
type DateOrder string

// The orders of a date that ends with its year.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// UnmarshalText refuses any other order.
func (o *DateOrder) UnmarshalText(text []byte) error {
	return fault.ParseChoice(o, text, DayFirst, MonthFirst)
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
	if err := fault.ParseChoice(m, text, Point, Comma); err != nil {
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
