package record

import (
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/internal/sheet"
)

// Conventions say how a file's values are meant.
type Conventions struct {
	Zone     *time.Location // of dates that name none
	Date1904 bool
	// Delimiter is 0 for a workbook.
	Delimiter byte
	// Now, if set, is when the file is read. A row is rejected if a date that ranks it lies far past that.
	Now time.Time

	survey *survey // nil for values that are typed one at a time, and so have no column
	column int     // the sheet's column that the value is in
}

// Conventions returns those of the file that rows reads. After a value has been read with them, Err must be checked.
func (o ReadOptions) Conventions(rows *sheet.Reader, zone *time.Location) Conventions {
	return Conventions{Zone: zone, Date1904: rows.Date1904, Delimiter: rows.Delimiter, survey: &survey{rows: rows, given: o}}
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

// survey finds how each column of a file writes its dates and numbers, from the values that can be read in only one way.
// That takes a pass of its own, since the deciding value may be the last. The pass is made at the first value that
// needs it, so most files are read only once.
type survey struct {
	rows  *sheet.Reader
	given ReadOptions

	columns map[int]evidence // nil until the pass has been made
	err     error
}

type evidence struct {
	dates   votes[DateOrder]
	decimal votes[DecimalMark]
}

// votes are what a column's values show. They settle a question only if they all agree.
type votes[T ~string] struct {
	first T
	mixed bool
}

func (v *votes[T]) add(vote T) {
	if v.first == "" {
		v.first = vote
	}
	v.mixed = v.mixed || vote != "" && vote != v.first
}

func (v votes[T]) or(given T) T {
	if v.first == "" || v.mixed {
		return given
	}
	return v.first
}

func (s *survey) of(column int) evidence {
	if s.columns == nil {
		s.columns = map[int]evidence{}
		s.err = s.read()
	}
	return s.columns[column]
}

func (s *survey) read() error {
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

func (s *survey) count(row sheet.Row) {
	for _, cell := range row.Cells {
		if cell.Kind != sheet.Text || len(cell.Value) > longestValue {
			continue
		}
		value := string(cell.Value)
		if order, mark := dateOrderOf(value), decimalMarkOf(value); order != "" || mark != "" {
			column := s.columns[cell.Column]
			column.dates.add(order)
			column.decimal.add(mark)
			s.columns[cell.Column] = column
		}
	}
}
