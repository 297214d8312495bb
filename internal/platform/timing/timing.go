// Package timing has the durations, dates and daily windows that users write. Each keeps the text that the user wrote, and is
// validated when it is unmarshalled. The package also formats durations for people, and sleeps under a context.
package timing

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/sluice/sluice/internal/platform/zone"
)

// Duration is a positive length of time, such as 90s, 1h30m or 365d.
type Duration string

// UnmarshalText validates the text.
func (d *Duration) UnmarshalText(text []byte) error {
	if Duration(text).Value() <= 0 {
		return fmt.Errorf("%q is not a length of time: write a number and its unit, such as 500ms, 30s, 15m, 1h or 365d", text)
	}
	*d = Duration(text)
	return nil
}

// Value returns the duration, or 0 if it was left out.
func (d Duration) Value() time.Duration {
	value, _ := str2duration.ParseDuration(string(d)) // 0 for what UnmarshalText refuses
	return value
}

// Date is a day, written 2025-03-01. Dates compare as text.
type Date string

// DateOf returns the day of a time, in the time's own zone.
func DateOf(t time.Time) Date { return Date(t.Format(time.DateOnly)) }

// UnmarshalText validates the text.
func (d *Date) UnmarshalText(text []byte) error {
	if _, err := time.Parse(time.DateOnly, string(text)); err != nil {
		return fmt.Errorf("%q is not a date such as 2025-03-01", text)
	}
	*d = Date(text)
	return nil
}

// Moment is a day, a day with a time, or a time with its offset as in RFC 3339.
type Moment string

// UnmarshalText validates the text.
func (m *Moment) UnmarshalText(text []byte) error {
	if first, _ := Moment(text).In(time.UTC); first.Year() < 1970 {
		return fmt.Errorf("%q is not a time such as 2027-01-04, 2027-01-04 09:00 or 2027-01-04T09:00:00+08:00", text)
	}
	*m = Moment(text)
	return nil
}

// In returns the moment's first and last instant in a zone. They differ only for a whole day, and are zero if the moment was left
// out.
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

// format writes a duration for people, with only the digits that matter at its length.
func format(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// FormatSeconds writes a number of seconds for people.
func FormatSeconds(seconds float64) string {
	return format(time.Duration(seconds * float64(time.Second)))
}

// Took writes how long something took. If ended is zero, it writes how long it has taken so far.
func Took(began, ended time.Time) string { return format(cmp.Or(ended, time.Now()).Sub(began)) }

// Sleep waits for d, or until ctx ends. It returns ctx's error, which a caller that checks ctx itself may ignore.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
