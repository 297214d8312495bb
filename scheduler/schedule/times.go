package schedule

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/internal/platform/zone"
)

// weekdayCycleYears is the span in which a date falls on every weekday. A search stops that long after a calendar's last entry.
const weekdayCycleYears = 12

// Times are the instants at which a rule fires.
type Times struct {
	// Zone is the rule's time zone.
	Zone *time.Location

	after      func(time.Time) time.Time
	start, end time.Time
	days       *Days
}

// Times compiles the rule, without its calendar.
func (r Rule) Times() (s Times, err error) {
	if s.Zone, err = r.Timezone.Load(); err != nil {
		return s, err
	}
	s.start, _ = r.Start.In(s.Zone)
	_, s.end = r.End.In(s.Zone)
	switch {
	case r.Cron != "":
		spec, err := r.Cron.parse()
		if err != nil {
			return s, err
		}
		s.after = func(t time.Time) time.Time { return nextByCron(spec, s.Zone, t) }
	case r.Every.Value() >= time.Second:
		// Intervals count from a fixed Monday midnight, so that every machine finds the same times whenever it computes them.
		from := cmp.Or(s.start, zone.At(time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), s.Zone)).Unix()
		step := int64(r.Every.Value() / time.Second)
		s.after = func(t time.Time) time.Time {
			return time.Unix(t.Unix()-((t.Unix()-from)%step+step)%step+step, 0).In(s.Zone)
		}
	default:
		at, _ := r.At.In(s.Zone)
		at = at.Truncate(time.Second)
		s.after = func(t time.Time) time.Time {
			if at.After(t) {
				return at
			}
			return time.Time{}
		}
	}
	return s, nil
}

// On restricts the times to a calendar's working days. days may be nil.
func (s Times) On(days *Days) Times {
	s.days = days
	return s
}

// Covers reports whether t is from the rule's start to its end.
func (s Times) Covers(t time.Time) bool {
	return !t.Before(s.start) && (s.end.IsZero() || !t.After(s.end))
}

// Next returns the first time after t, or the zero time if there is none.
func (s Times) Next(t time.Time) time.Time {
	if t.Before(s.start) {
		t = s.start.Add(-time.Nanosecond)
	}
	for first := s.after(t); ; {
		next := s.after(t)
		switch {
		case next.IsZero() || !s.Covers(next) || next.Year() > 9999:
			return time.Time{}
		case s.days == nil || s.days.Working(next):
			return next
		case next.Year() > max(first.Year(), s.days.lastYear)+weekdayCycleYears:
			return time.Time{}
		}
		tomorrow := zone.Wall(next, s.Zone).Truncate(24*time.Hour).AddDate(0, 0, 1)
		t = zone.Reached(tomorrow, s.Zone).Add(-time.Nanosecond)
	}
}

// Coming returns up to limit times after t.
func (s Times) Coming(t time.Time, limit int) []time.Time {
	return s.Between(t.Add(time.Nanosecond), time.Time{}, limit)
}

// Between returns up to limit times from one instant to another, both included. A zero to means no upper bound.
func (s Times) Between(from, to time.Time, limit int) []time.Time {
	times := []time.Time{}
	for t := from.Add(-time.Nanosecond); len(times) < limit; times = append(times, t) {
		if t = s.Next(t); t.IsZero() || !to.IsZero() && t.After(to) {
			break
		}
	}
	return times
}

// Latest returns the last limit times from one instant to another.
func (s Times) Latest(from, to time.Time, limit int) []time.Time {
	// A binary search finds the start, so that a long outage is not walked through one firing at a time.
	early, late := from, to.Add(time.Second)
	if times := s.Between(from, to, limit+1); len(times) <= limit {
		return times
	}
	for late.Sub(early) > time.Second {
		if middle := early.Add(late.Sub(early) / 2); len(s.Between(middle, to, limit+1)) > limit {
			early = middle
		} else {
			late = middle
		}
	}
	return s.Between(late, to, limit)
}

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
