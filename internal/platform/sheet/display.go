package sheet

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// SerialTime turns a spreadsheet's count of days into a wall-clock time. It rounds to the second, since the count has the error of
// a float. It reports false outside the years 1 to 9999.
func SerialTime(days float64, date1904 bool) (time.Time, bool) {
	const (
		firstSerial = -693593 // 0001-01-01
		lastSerial  = 2958466 // 10000-01-01
		unixSerial  = 25569   // 1970-01-01
		days1904    = 1462    // from the one system's day 0 to the other's
	)
	if date1904 {
		days += days1904
	}
	if !(days >= firstSerial && days < lastSerial) { // NaN too
		return time.Time{}, false
	}
	return time.Unix(int64(math.Round(days*secondsPerDay))-unixSerial*secondsPerDay, 0).UTC(), true
}

const secondsPerDay = 24 * 60 * 60

// appendDate appends the value of a cell that the section formats as a date. It reports false for a number that is no
// date, which a spreadsheet shows as ####.
func (s *section) appendDate(to []byte, days float64, book *workbook) ([]byte, bool) {
	// Excel counts a 29 February 1900 that never was, so its days before March 1900 are one off. LibreOffice does not.
	const firstOfMarch = 61
	wall, ok := SerialTime(days, book.date1904)
	switch {
	case !ok:
		return to, false
	case s.elapsed, days >= 0 && days < 1, days < 0 && !s.day:
		if days < 0 {
			to = append(to, '-')
		}
		seconds := int64(math.Round(math.Abs(days) * secondsPerDay))
		return fmt.Appendf(to, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60), true
	case days >= 1 && days < firstOfMarch-1 && !book.date1904 && !book.byLibreOffice:
		wall = wall.AddDate(0, 0, 1)
	}
	return wall.AppendFormat(to, time.DateTime), true
}

// showDate leaves out a time of day that the section does not show, and seconds that are zero and not shown.
func (s *section) showDate(value []byte) []byte {
	if day, _, both := bytes.Cut(value, []byte(" ")); both && !s.clock {
		return day
	}
	if s.seconds {
		return value
	}
	return bytes.TrimSuffix(value, []byte(":00"))
}

// showNumber puts a number into the format, with all of its digits.
func (f numberFormat) showNumber(plain []byte) []byte {
	const longest = 400 // past any double
	if len(plain) > longest || bytes.ContainsAny(plain, "eE") {
		return plain
	}
	number, err := decimal.NewFromString(string(plain))
	if err != nil {
		return plain
	}
	s := f.sectionFor(number.InexactFloat64())
	if s.inexact || s.isDate() {
		return plain
	}
	whole, fraction, _ := strings.Cut(number.Abs().Shift(int32(2*s.percents)).String(), ".") //nolint:gosec // a code is short
	shown := strings.TrimSpace(s.fill(strings.TrimPrefix(whole, "0"), fraction))
	switch {
	case shown == "":
		return plain
	case number.IsNegative() && (s == &f[0] || !strings.ContainsAny(shown, "-(")): // its section may mark it only by colour
		shown = "-" + shown
	}
	return []byte(shown)
}

// sectionFor picks by the sections' conditions. Without any, they are for positive numbers, negative ones and zero.
func (f numberFormat) sectionFor(number float64) *section {
	switch {
	case f[0].condition != nil:
		if i := slices.IndexFunc(f, func(s section) bool { return s.condition == nil || s.condition(number) }); i >= 0 {
			return &f[i]
		}
	case number < 0 && len(f) > 1:
		return &f[1]
	case number == 0 && len(f) > 2:
		return &f[2]
	}
	return &f[0]
}

// fill puts digits into the placeholders. The outermost placeholder on each side takes the digits that are left over.
func (s *section) fill(whole, fraction string) string {
	var reversed []string
	left, written, afterLast := placeholders(s.whole), 0, -1
	if left == 0 && placeholders(s.fraction) == 0 {
		whole, fraction = "", "" // the section is only words, as in "yes";;"no"
	}
	write := func(digit string) {
		if s.grouped && written > 0 && written%3 == 0 {
			digit += ","
		}
		reversed, written = append(reversed, digit), written+1
	}
	takeDigits := func(n int) {
		for ; n > 0 && whole != ""; n-- {
			write(whole[len(whole)-1:])
			whole = whole[:len(whole)-1]
		}
	}
	if left == 0 {
		takeDigits(len(whole))
	}
	for _, item := range slices.Backward(s.whole) {
		if item.placeholder == 0 {
			reversed = append(reversed, item.literal)
			continue
		}
		if afterLast < 0 {
			afterLast = len(reversed)
		}
		switch left--; {
		case whole == "" && item.placeholder == '0':
			write("0")
		case left == 0:
			takeDigits(len(whole))
		default:
			takeDigits(1)
		}
	}
	decimals, suffix := s.fillFraction(fraction)
	reversed = slices.Insert(reversed, max(afterLast, 0), decimals)
	slices.Reverse(reversed)
	return strings.Join(reversed, "") + suffix
}

// fillFraction returns the point with its digits, which are padded but never cut, and the text that follows them.
func (s *section) fillFraction(digits string) (decimals, suffix string) {
	least := 0
	for _, item := range s.fraction {
		if suffix += item.literal; item.placeholder == '0' {
			least++
		}
	}
	if digits += strings.Repeat("0", max(least-len(digits), 0)); digits != "" {
		decimals = "." + digits
	}
	return decimals, suffix
}
