package sheet

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// KeptDigits is how many of a number's digits a spreadsheet keeps.
const KeptDigits = 15

// Kind is the type of a cell's value.
type Kind uint8

// The kinds of cell. Delimited text has only Text and Problem.
const (
	Text Kind = iota
	Number
	Bool    // its value is 0 or 1
	Problem // it has no value that can be trusted, and Cell.Err says why
	Date    // a number that is formatted as a date or a time; its value is 2025-03-01 09:05:00, or 09:05:00 without a day
)

// problem is why a cell is of the kind Problem.
type problem uint8

const (
	errorValue problem = iota
	uncalculated
	misquoted
)

var problems = [...]error{
	errorValue:   errors.New("the cell holds an error, not a value"),
	uncalculated: errors.New("the formula was saved without being calculated: open the workbook in a spreadsheet, recalculate it and save it"),
	misquoted:    errors.New(`its quotes can be read in more than one way: write each quote inside a quoted cell as ""`),
}

// Cell is a cell that is not blank. Its value is trimmed, and holds no NUL.
type Cell struct {
	Column int // from 0
	Kind   Kind
	// Span is how many more columns a merged cell covers, to the right of Column.
	Span int
	// Continued is set for a merged cell that begins in a row above.
	Continued bool
	Value     []byte

	problem problem
	format  *numberFormat // nil for General
}

// Err says why a cell has no value that can be trusted. It is nil for any kind but Problem.
func (c Cell) Err() error {
	if c.Kind != Problem {
		return nil
	}
	return problems[c.problem]
}

// IsAmount reports whether the cell is a number whose format has decimals, groups of thousands or a percent sign.
func (c Cell) IsAmount() bool {
	return c.Kind == Number && c.format != nil && (*c.format)[0].isAmount()
}

// Shown returns the cell as a spreadsheet displays it, but a number keeps the decimals that its format would round away. A date is
// in ISO order, since the order that a spreadsheet displays depends on the machine.
func (c Cell) Shown() []byte {
	switch {
	case c.Kind == Bool && string(c.Value) == "0":
		return []byte("FALSE")
	case c.Kind == Bool:
		return []byte("TRUE")
	case c.format == nil:
	case c.Kind == Date:
		return (*c.format)[0].showDate(c.Value)
	case c.Kind == Number:
		return c.format.showNumber(c.Unformatted())
	}
	return c.Unformatted()
}

// Unformatted is a number as it was typed, and the value of any other cell. Programs store 12345678 as 1.2345678E7,
// and 0.1 + 0.2 as 0.30000000000000004.
func (c Cell) Unformatted() []byte {
	if c.Kind != Number || !bytes.ContainsAny(c.Value, ".eE") {
		return c.Value
	}
	number, err := strconv.ParseFloat(string(c.Value), 64)
	if err != nil {
		return c.Value
	}
	if number != math.Trunc(number) {
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', KeptDigits, 64), 64) // it reads what it wrote
	}
	return strconv.AppendFloat(nil, number, 'f', -1, 64)
}
