package timing

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/zone"
)

const day = 24 * time.Hour

var windowForm = regexp.MustCompile(`^\s*(\d\d?):([0-5]\d)(?::([0-5]\d))?\s*[-–~]\s*(\d\d?):([0-5]\d)(?::([0-5]\d))?\s*$`)

// Window is the part of each day in which work may be done, such as 09:00-18:00. It may cross midnight.
type Window string

// UnmarshalText validates the text.
func (w *Window) UnmarshalText(text []byte) error {
	if _, _, err := Window(text).parse(); err != nil {
		return err
	}
	*w = Window(text)
	return nil
}

// parse returns when the window opens and closes, both counted from the midnight before it opens.
func (w Window) parse() (opens, closes time.Duration, err error) {
	parts := windowForm.FindStringSubmatch(string(w))
	if parts != nil {
		opens, closes = sinceMidnight(parts[1:4]), sinceMidnight(parts[4:])
	}
	switch {
	case parts == nil || opens >= day || closes > day:
		return 0, 0, fmt.Errorf(`%q is not a window such as "09:00-18:00" or "22:00-06:00"`, string(w))
	case opens == closes:
		return 0, 0, fmt.Errorf("%q is never open: leave the window out for work at any time", string(w))
	case opens > closes:
		closes += day
	}
	return opens, closes, nil
}

func sinceMidnight(clock []string) (total time.Duration) {
	for _, part := range clock {
		n, _ := strconv.Atoi(part) // digits, or seconds that were left out
		total = total*60 + time.Duration(n)*time.Second
	}
	return total
}

// In places the window in a zone.
func (w Window) In(name zone.Name) Hours {
	if w == "" {
		return ""
	}
	return Hours(string(w) + " " + string(cmp.Or(name, "UTC")))
}

// Hours are a window and its zone, such as "09:00-18:00 Asia/Shanghai". The empty Hours are always open.
type Hours string

// Span returns when the window that contains t opens and closes, or else the next window. Both times are zero if it never closes.
func (h Hours) Span(t time.Time) (opens, closes time.Time) {
	split := strings.LastIndexByte(string(h), ' ')
	if split < 0 {
		return opens, closes
	}
	from, to, err := Window(h[:split]).parse()
	location, unknown := zone.Name(h[split+1:]).Load()
	if err != nil || unknown != nil || to-from == day { // errors cannot happen, since In makes Hours of validated values
		return opens, closes
	}
	for midnight := zone.Wall(t, location).Truncate(day).Add(-day); ; midnight = midnight.Add(day) {
		opens, closes = zone.Reached(midnight.Add(from), location), zone.Reached(midnight.Add(to), location)
		if closes.After(t) && closes.After(opens) { // daylight saving may skip the whole window
			return opens, closes
		}
	}
}
