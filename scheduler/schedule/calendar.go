package schedule

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/platform/timing"
)

// CalendarKind is the name of the kind Calendar.
const CalendarKind = "Calendar"

// warnAhead is how early a missing year is reported. A year's holidays are announced in the November or the December before.
const warnAhead = 45 * 24 * time.Hour

// Calendar is the spec of a Calendar: the exceptions to Monday to Friday.
type Calendar struct {
	Days []Day `json:"days"`
}

// Day is a day off, or a make-up working day.
type Day struct {
	Date     timing.Date `json:"date"`
	IsOffDay *bool       `json:"isOffDay"`
	Name     string      `json:"name,omitempty"`
}

// Days is a calendar that is indexed for lookups.
type Days struct {
	name     string
	listed   map[timing.Date]Day
	years    map[int]bool
	lastYear int
}

// Index indexes a calendar, which must have passed its checks.
func (c Calendar) Index(name string) *Days {
	d := &Days{name: name, listed: map[timing.Date]Day{}, years: map[int]bool{}}
	for _, day := range c.Days {
		date, _ := time.Parse(time.DateOnly, string(day.Date))
		d.listed[day.Date], d.years[date.Year()], d.lastYear = day, true, max(d.lastYear, date.Year())
	}
	return d
}

// Working reports whether the date of t, in t's own zone, is a working day.
func (d *Days) Working(t time.Time) bool {
	if day, listed := d.listed[timing.DateOf(t)]; listed {
		return !*day.IsOffDay
	}
	return t.Weekday() != time.Saturday && t.Weekday() != time.Sunday
}

// Explain says why a day is off.
func (d *Days) Explain(t time.Time) string {
	why := t.Weekday().String()
	if name := d.listed[timing.DateOf(t)].Name; name != "" {
		why = name
	}
	return fmt.Sprintf("%s (%s) is no working day in calendar/%s", timing.DateOf(t), why, d.name)
}

// Unpublished warns of the first year without entries, among the current year, a year that is about to begin, and the years of times. d may be
// nil.
func (d *Days) Unpublished(now time.Time, times ...time.Time) (warnings []string) {
	for _, t := range append([]time.Time{now, now.Add(warnAhead)}, times...) {
		if d != nil && !d.years[t.Year()] {
			return []string{fmt.Sprintf("calendar/%s has no entries for %d, which counts as Monday to Friday until "+
				"`sluice calendar import %[1]s FILE` adds them", d.name, t.Year())}
		}
	}
	return nil
}
