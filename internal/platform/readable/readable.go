// Package readable writes lengths of time for people, alike on the command line and in the console.
package readable

import (
	"cmp"
	"strings"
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

// AnyOf lists words as alternatives: "a, b or c".
func AnyOf[T ~string](words []T) string {
	var list strings.Builder
	for i, word := range words {
		if i > 0 && i == len(words)-1 {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		list.WriteString(string(word))
	}
	return list.String()
}
