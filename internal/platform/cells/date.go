package cells

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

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

// These match text in lower case. In the patterns of a day, the last group is the text that follows the day.
var (
	yearFirst        = regexp.MustCompile(`^(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?: ?[日号]|$|([ t,].*))(.*)$`)
	compact          = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)()([ t].*)?$`)
	yearLast         = regexp.MustCompile(`^(\d\d?)([-/]|\. ?)(\d\d?)(?:[-/]|\. ?)(\d{4}|\d\d?)\.?([ ,].*)?$`)
	dayThenMonthName = regexp.MustCompile(`^(?:[a-z]+, )?(\d\d?)[ -]([a-z]{3,9})[.,]?[ -](\d{4}|\d\d)([ ,].*)?$`)
	monthNameThenDay = regexp.MustCompile(`^(?:[a-z]+, )?([a-z]{3,9})\.? (\d\d?),? (\d{4}|\d\d)([ ,].*)?$`)

	clock = regexp.MustCompile(`^[ ,t]*(上午|下午)? ?(\d\d?)[:时点](\d\d?)分?(?::?(\d\d?)(\.\d+)?秒?)? ?(am|pm)? ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$`)

	errShortYear = errors.New("ambiguous: its year has two digits, so " + dateAdvice)
)

// parseWritten reads a date as people type it, or as a spreadsheet shows it.
func (c Conventions) parseWritten(value string) (time.Time, error) {
	if len(value) > maxValueBytes {
		return time.Time{}, ErrNotADate
	}
	day, rest, err := c.splitDay(normalizeDate(value))
	if err != nil {
		return time.Time{}, err
	}
	timeOfDay, offset := "00:00:00", ""
	if rest != "" {
		if timeOfDay, offset, err = splitClock(rest); err != nil {
			return time.Time{}, err
		}
	}
	t, err := time.Parse("2006-1-2 15:4:5Z07:00", day+" "+timeOfDay+cmp.Or(offset, "Z"))
	switch {
	case err != nil:
		return t, ErrNotADate
	case offset == "":
		return zone.At(t, c.Zone), nil
	}
	return t, nil
}

func normalizeDate(value string) string {
	return strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(value)), " "))
}

// dateOrderOf returns the order that a value shows, as 13/03/2025 does, or "". A date with dots shows nothing about
// those with slashes.
func dateOrderOf(value string) DateOrder {
	if !strings.ContainsAny(value, "/-／－") {
		return ""
	}
	m := yearLast.FindStringSubmatch(normalizeDate(value))
	if m == nil || m[2][0] == '.' || len(m[4]) < 4 {
		return ""
	}
	for order, layout := range map[DateOrder]string{DayFirst: "2-1-2006", MonthFirst: "1-2-2006"} {
		if day, err := time.Parse(layout, m[1]+"-"+m[3]+"-"+m[4]); err == nil && day.Day() > 12 {
			return order
		}
	}
	return ""
}

// orderOf says how to read a date that ends with its year, given its first two numbers and the mark between them.
func (c Conventions) orderOf(first int, mark byte, second int, year string) (DateOrder, error) {
	switch {
	case len(year) < 4:
		return "", errShortYear
	case mark == '.' && second > 12:
		return "", errors.New("not a date: one with dots has its day first")
	case mark == '.', first > 12, first == second, first*second == 0:
		return DayFirst, nil
	case second > 12:
		return MonthFirst, nil
	}
	if order := c.dateOrder(); order != "" {
		return order, nil
	}
	advice := fmt.Sprintf("write it as %[1]s-%02[2]d-%02[3]d or %[1]s-%02[3]d-%02[2]d", year, first, second)
	if c.survey == nil {
		return "", errors.New("ambiguous: " + advice)
	}
	return "", errors.New("ambiguous, and its column does not settle the order: give --dates dmy or --dates mdy, or " + advice)
}

// splitDay returns the day that a text begins with, as year-month-day.
func (c Conventions) splitDay(value string) (day, rest string, err error) {
	var year, month string
	if m := yearFirst.FindStringSubmatch(value); m != nil {
		year, month, day, rest = m[1], m[2], m[3], m[4]+m[5]
	} else if m := compact.FindStringSubmatch(value); m != nil {
		year, month, day, rest = m[1], m[2], m[3], m[5]
	} else if m := dayThenMonthName.FindStringSubmatch(value); m != nil {
		year, month, day, rest = m[3], monthNumber(m[2]), m[1], m[4]
	} else if m := monthNameThenDay.FindStringSubmatch(value); m != nil {
		year, month, day, rest = m[3], monthNumber(m[1]), m[2], m[4]
	} else if m := yearLast.FindStringSubmatch(value); m != nil {
		year, month, day, rest = m[4], m[1], m[3], m[5]
		order, err := c.orderOf(digits(m[1]), m[2][0], digits(m[3]), year)
		if err != nil {
			return "", "", err
		}
		if order == DayFirst {
			month, day = day, month
		}
	} else {
		return "", "", ErrNotADate
	}
	if len(year) < 4 {
		return "", "", errShortYear
	}
	return year + "-" + month + "-" + day, rest, nil
}

// monthNumber is "0" for a word that begins no month's name.
func monthNumber(word string) string {
	for month := time.January; month <= time.December; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), word) {
			return strconv.Itoa(int(month))
		}
	}
	return "0"
}

// splitClock returns a time of day on the 24-hour clock, and its offset in the form of RFC 3339, if it has one.
func splitClock(value string) (timeOfDay, offset string, err error) {
	m := clock.FindStringSubmatch(value)
	if m == nil {
		return "", "", ErrNotADate
	}
	hour := digits(m[2])
	switch half := m[1] + m[6]; {
	case half == "":
	case (half == "am" || half == "上午") && hour <= 12:
		hour %= 12
	case (half == "pm" || half == "下午") && hour > 0 && hour < 24:
		hour = hour%12 + 12
	default:
		return "", "", ErrNotADate
	}
	switch offset = m[7]; {
	case offset == "":
	case offset[0] == '+' || offset[0] == '-':
		offset = offset[:3] + ":" + cmp.Or(strings.TrimPrefix(offset[3:], ":"), "00")
	default:
		offset = "Z"
	}
	return fmt.Sprintf("%d:%s:%s%s", hour, m[3], cmp.Or(m[4], "0"), m[5]), offset, nil
}

func digits(text string) int {
	n, _ := strconv.Atoi(text) // the patterns let only one or two through
	return n
}
