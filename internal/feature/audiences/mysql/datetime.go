package mysql

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/rule"
)

const (
	wallLayout = "2006-01-02 15:04:05.999999"
	wallForm   = "cast(? as datetime(6))"
	// No clock is further than this from UTC.
	widestOffset = 24 * time.Hour
)

// datetime is what a clock in some zone showed. Text may name its own zone, so it has two readings, of which one is NULL.
type datetime struct {
	readings []reading
	valid    string // true unless it is NULL, or no day of the calendar
	// shown is a reading of the first clock, or one of UTC's with a Z after it.
	shown string
	zone  *time.Location // of records
}

type reading struct {
	value string
	zone  *time.Location
}

func (s *session) datetimeOf(a attribute) datetime {
	r := reading{a.sql(), s.zone}
	if a.is("timestamp") {
		r = s.instant(a)
	}
	valid := fmt.Sprintf("(year(%s) > 0 and month(%[1]s) > 0 and day(%[1]s) between 1 and day(last_day(%[1]s)))", a.sql())
	return datetime{[]reading{r}, valid, fmt.Sprintf("if(%s, cast(%s as char), null)", valid, r.value), s.zone}
}

func (c datetime) test(d *dialect, test rule.Condition) string {
	if test.Op == rule.Present {
		return c.valid
	}
	instants := make([]time.Time, len(test.Values))
	for i, value := range test.Values {
		instants[i], _ = time.Parse(time.RFC3339Nano, value) // rule.Resolve wrote it
	}
	parts := make([]string, len(c.readings))
	for i, r := range c.readings {
		if test.Op == rule.OneOf {
			parts[i] = r.among(d, instants)
		} else {
			parts[i] = r.compare(d, test.Op, instants[0])
		}
	}
	return d.All([]string{c.valid, d.Any(parts)})
}

func (r reading) among(d *dialect, instants []time.Time) string {
	var walls []string
	for _, instant := range instants {
		for _, offset := range slices.Compact(changeNear(instant, r.zone).offsets()) {
			wall := instant.UTC().Add(offset)
			if n := nextWall(wall); n.side == 0 && instantOf(wall, r.zone).Equal(instant) {
				walls = append(walls, n.text)
			}
		}
	}
	return d.in(r.value, wallForm, walls)
}

// compare moves the instant to the column's clock, which keeps the index. Near a change of the clocks, each side has its offset.
func (r reading) compare(d *dialect, op rule.Op, instant time.Time) string {
	at := func(op rule.Op, wall time.Time) string { return d.compare(r.value, op, wallForm, nextWall(wall)) }
	c := changeNear(instant, r.zone)
	if c.before == c.after {
		return at(op, instant.UTC().Add(c.before))
	}
	return d.Any([]string{
		d.All([]string{at(rule.Less, c.wall), at(op, instant.UTC().Add(c.before))}),
		d.All([]string{at(rule.AtLeast, c.wall), at(op, instant.UTC().Add(c.after))}),
	})
}

func nextWall(wall time.Time) nearest {
	held := wall.Truncate(time.Microsecond)
	switch {
	case wall.Year() < 1:
		held = time.Time{}
	case wall.Year() > 9999:
		held = time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC)
	}
	return nearest{held.Format(wallLayout), held.Compare(wall)}
}

// change is one of a zone's clocks. Readings from wall on have the offset after it, so, as in PostgreSQL, a reading that
// came twice is the second, and one that was skipped has the offset before.
type change struct {
	wall          time.Time
	before, after time.Duration
}

func (c change) offsets() []time.Duration { return []time.Duration{c.before, c.after} }

// changeNear has two equal offsets where the clocks do not change within a day.
func changeNear(t time.Time, zone *time.Location) change {
	late := t.Add(widestOffset).In(zone)
	_, before := t.Add(-widestOffset).In(zone).Zone()
	_, after := late.Zone()
	moment, _ := late.ZoneBounds()
	c := change{before: time.Duration(before) * time.Second, after: time.Duration(after) * time.Second}
	c.wall = moment.UTC().Add(c.after)
	return c
}

// instantOf takes a reading that is spelled as a time in UTC.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	c := changeNear(wall, zone)
	if wall.Before(c.wall) {
		return wall.Add(-c.before)
	}
	return wall.Add(-c.after)
}

func (c datetime) selected() string { return c.shown }

func (c datetime) encode(to []byte, value driver.Value) ([]byte, error) {
	shown, universal := strings.CutSuffix(stringOf(value), "Z")
	instant, err := time.Parse(wallLayout[:min(len(shown), len(time.DateTime))], shown)
	if !universal {
		instant = instantOf(instant, c.readings[0].zone)
	}
	instant = instant.In(c.zone)
	if _, offset := instant.Zone(); offset%60 != 0 { // local mean time, whose seconds RFC 3339 would drop
		instant = instant.UTC()
	}
	return append(instant.AppendFormat(append(to, '"'), time.RFC3339Nano), '"'), err
}
