// Package timing has the lengths of time, dates and windows that users write. Each stays as it was written, and is
// checked as it is read.
package timing

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/sluice/sluice/internal/platform/zone"
)

// Duration is a positive length of time, such as 90s, 1h30m or 365d.
type Duration string

// UnmarshalText refuses anything else.
func (d *Duration) UnmarshalText(text []byte) error {
	if Duration(text).Value() <= 0 {
		return fmt.Errorf("%q is not a length of time: write a number and its unit, such as 500ms, 30s, 15m, 1h or 365d", text)
	}
	*d = Duration(text)
	return nil
}

// Value is 0 for a duration that was left out.
func (d Duration) Value() time.Duration {
	value, _ := str2duration.ParseDuration(string(d)) // 0 for what UnmarshalText refuses
	return value
}

// Date is a day, written 2025-03-01. Dates compare as text.
type Date string

// DateOf is the day of a time, in its own zone.
func DateOf(t time.Time) Date { return Date(t.Format(time.DateOnly)) }

// UnmarshalText refuses anything else.
func (d *Date) UnmarshalText(text []byte) error {
	if _, err := time.Parse(time.DateOnly, string(text)); err != nil {
		return fmt.Errorf("%q is not a date such as 2025-03-01", text)
	}
	*d = Date(text)
	return nil
}

// Moment is a day, a time on a day, or one with its offset as in RFC 3339.
type Moment string

// UnmarshalText refuses anything else.
func (m *Moment) UnmarshalText(text []byte) error {
	if first, _ := Moment(text).In(time.UTC); first.Year() < 1970 {
		return fmt.Errorf("%q is not a time such as 2027-01-04, 2027-01-04 09:00 or 2027-01-04T09:00:00+08:00", text)
	}
	*m = Moment(text)
	return nil
}

// In returns its first and its last instant, which differ for a day. Both are zero for a moment that was left out.
func (m Moment) In(location *time.Location) (first, last time.Time) {
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(string(m))), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, spelled); err == nil {
			return t.In(location), t.In(location)
		}
	}
	for _, layout := range []string{"2006-1-2T15:04", "2006-1-2T15:04:05"} {
		if wall, err := time.Parse(layout, spelled); err == nil {
			return zone.Reached(wall, location), zone.Reached(wall, location)
		}
	}
	if day, err := time.Parse("2006-1-2", spelled); err == nil {
		return zone.Reached(day, location), zone.Reached(day.AddDate(0, 0, 1), location).Add(-time.Microsecond)
	}
	return first, last
}
