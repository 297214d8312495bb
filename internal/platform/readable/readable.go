// Package readable writes lengths of time for people, alike on the command line and in the console.
package readable

import (
	"cmp"
	"time"
)

// brief keeps only the digits that matter at its length.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// Seconds writes a number of them.
func Seconds(seconds float64) string { return brief(time.Duration(seconds * float64(time.Second))) }

// Took is how long something took or, where it has no end, has taken so far.
func Took(began, ended time.Time) string { return brief(cmp.Or(ended, time.Now()).Sub(began)) }
