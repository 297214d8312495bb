package timing

import (
	"cmp"
	"time"
)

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
