package cells

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/zone"
)

const lastSerial = 2958466 // 10000-01-01

const dateAdvice = "write it as 2025-03-01 or 2025-03-01 09:05:00"

// ErrNotADate is the error of a value that is no date in any form.
var ErrNotADate = errors.New("not a date: " + dateAdvice)

// DateOf reads a cell of a column of dates.
func (c Conventions) DateOf(cell sheet.Cell) (time.Time, error) {
	switch {
	case cell.Kind == sheet.Problem:
		return time.Time{}, cell.Err()
	case cell.IsAmount():
		return time.Time{}, errors.New("not a date: the cell is formatted as an amount")
	case cell.Kind == sheet.Date && !bytes.ContainsRune(cell.Value, ' '):
		return time.Time{}, errors.New("not a date: the cell holds a time without a day")
	}
	return c.In(cell.Column).Date(string(cell.Value))
}

// Date reads a date from text. It tries the forms that programs export first, and then those that people type.
func (c Conventions) Date(value string) (time.Time, error) {
	if len(value) >= len(time.DateOnly) && value[4] == '-' {
		if wall, err := time.Parse(time.DateTime, value); err == nil {
			return zone.At(wall, c.Zone), nil
		}
		if t, err := time.Parse(time.RFC3339, value); err == nil {
			return t, nil
		}
	} else if days, err := strconv.ParseFloat(value, 64); err == nil && !isCalendarNumber(days) && !strings.ContainsAny(value, "_xX") {
		return c.parseSerial(days) // ParseFloat also takes Go's own 1_000 and 0x1p4
	}
	return c.parseWritten(value)
}

// isCalendarNumber reports whether a number looks like a date or a part of one in digits, such as 0, 3.15, 2025, 2025.3, 202503,
// 250301, 1032025 or 20250301. As a spreadsheet's count of days, it would be a day in 1900, 1905 or a far century.
func isCalendarNumber(n float64) bool {
	const first, last, sixDigits, longestMonth = 1900, 2100, 100_000, 31
	switch {
	case n >= 0 && n < longestMonth+1, n >= first && n < last, n >= lastSerial:
		return true
	case n != math.Trunc(n), n < sixDigits:
		return false
	}
	return n >= first*100 && n < last*100 || slices.ContainsFunc([]string{"060102", "020106", "010206", "02012006", "01022006"}, func(layout string) bool {
		t, err := time.Parse(layout, fmt.Sprintf("%0*.0f", len(layout), n))
		return err == nil && t.Year() >= first && t.Year() < last
	})
}

// parseSerial reads a spreadsheet's serial date, which is a count of days.
func (c Conventions) parseSerial(days float64) (time.Time, error) {
	wall, ok := sheet.SerialTime(days, c.Date1904)
	if !ok {
		return time.Time{}, ErrNotADate
	}
	return zone.At(wall, c.Zone), nil
}
