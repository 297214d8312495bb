// Package cells reads the dates and numbers in a sheet's cells, as exporters and people write them.
//
// A value that could be read in two ways is settled by the other values of its column, or else by the user's options. It is
// never guessed.
package cells

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/platform/sheet"
)

// maxValueBytes is the most bytes that a date or a number is written in.
const maxValueBytes = 100

// Conventions say how a file's values are meant.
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

// Conventions returns those of the file that rows reads. After a value has been read with them, Err must be checked.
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

// Err is the error, if any, of reading the file to settle a column's date order or decimal mark.
func (c Conventions) Err() error {
	if c.survey == nil {
		return nil
	}
	return c.survey.err
}

// dateOrder is "" where neither the column's values nor the options settle it.
func (c Conventions) dateOrder() DateOrder {
	if c.survey == nil {
		return ""
	}
	return c.survey.of(c.column).dates.or(c.survey.given.Dates)
}

// decimalMark is "" where neither the column's values nor the options settle it. A value without a column has the point.
func (c Conventions) decimalMark() DecimalMark {
	if c.survey == nil {
		return Point
	}
	return c.survey.of(c.column).decimal.or(c.survey.given.Decimal)
}

// columnSurvey finds how each column of a file writes its dates and numbers, from the values that can be read in only one way.
// That takes a pass of its own, since the deciding value may be the last. The pass is made at the first value that
// needs it, so most files are read only once.
type columnSurvey struct {
	rows  *sheet.Reader
	given ReadOptions

	columns map[int]evidence // nil until the pass has been made
	err     error
}

type evidence struct {
	dates   votes[DateOrder]
	decimal votes[DecimalMark]
	// grouped counts the values such as 15,000, and slips those such as 18,00, which show a decimal comma or are mistyped.
	grouped, typos int
}

// restsOnTypos reports whether a few values that may be mistyped are all that shows a decimal comma. They must not make
// every 15,000 in their column fifteen.
func (e evidence) restsOnTypos() bool {
	return e.typos > 0 && e.typos == e.decimal.count && e.typos < e.grouped
}

// votes are what a column's values show. They settle a question only if they all agree.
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
