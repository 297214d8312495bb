package rule

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/platform/zone"
)

// Clock is what relative dates count from: a run's fire time, in its zone. Dates without a zone are in that zone too.
type Clock struct {
	Now  time.Time
	Zone *time.Location
}

const (
	maxOffset = 1_000_000
	// precision is the resolution at which every driver compares times.
	precision = time.Microsecond
)

// period is the first and the last instant that a date stands for.
type period struct{ first, last time.Time }

func instant(t time.Time) period { return period{t, t} }

// wholeDay returns the day that begins at a wall-clock midnight. A clock change makes it longer or shorter.
func wholeDay(midnight time.Time, location *time.Location) period {
	return period{zone.Reached(midnight, location), zone.Reached(midnight.AddDate(0, 0, 1), location).Add(-precision)}
}

func asTime(value json.RawMessage, clock Clock) (operand, error) {
	read := absolute
	if value[0] == '{' {
		read = relative
	}
	p, err := read(value, clock)
	if err != nil {
		return operand{}, err
	}
	first, firstErr := formatInstant(p.first, clock.Zone)
	last, lastErr := formatInstant(p.last, clock.Zone)
	return operand{first, last}, cmp.Or(firstErr, lastErr)
}

// formatInstant writes an instant as a Condition holds it.
func formatInstant(t time.Time, location *time.Location) (string, error) {
	t = t.In(location).Truncate(precision)
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // RFC 3339 has no seconds in an offset, and local mean times do
	}
	if t.Year() < 1 || t.Year() > 9999 {
		return "", errors.New("the date is not in the years 1 to 9999 in every zone")
	}
	return t.Format(time.RFC3339Nano), nil
}

// instantOf is the reverse of formatInstant.
func instantOf(text string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, text)
	return t
}

func compareTimes(a, b string) int { return instantOf(a).Compare(instantOf(b)) }

func absolute(value json.RawMessage, clock Clock) (period, error) {
	text, err := asText(value, clock)
	if err != nil {
		return period{}, err
	}
	spelled := strings.ReplaceAll(strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1), "/", "-")
	if t, err := time.Parse(time.RFC3339, spelled); err == nil {
		return instant(t), nil
	}
	if midnight, err := time.Parse("2006-1-2", spelled); err == nil {
		return wholeDay(midnight, clock.Zone), nil
	}
	for _, layout := range []string{"2006-1-2T15:04", "2006-1-2T15:04:05"} {
		if wall, err := time.Parse(layout, spelled); err == nil {
			return instant(zone.At(wall, clock.Zone)), nil
		}
	}
	return period{}, fmt.Errorf("%q is not a date: write 2025-03-01, 2025-03-01 09:05:00, or "+
		"{mode: relative, anchor: today, offset: -7, unit: day}", text)
}

// span is a unit of time: months and days on the calendar, which follow clock changes, or else a fixed duration.
type span struct {
	months, days int
	fixed        time.Duration
}

var units = map[string]span{
	"second": {fixed: time.Second}, "minute": {fixed: time.Minute}, "hour": {fixed: time.Hour},
	"day": {days: 1}, "week": {days: 7}, "month": {months: 1}, "year": {months: 12},
}

// add adds the span, so many times, to a wall-clock time. The 31st of one month becomes the last day of a shorter one.
func (s span) add(wall time.Time, times int) time.Time {
	moved := wall.AddDate(0, s.months*times, 0)
	if moved.Day() != wall.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return moved.AddDate(0, 0, s.days*times)
}

func relative(value json.RawMessage, clock Clock) (period, error) {
	date := struct {
		Mode, Anchor, Unit string
		Offset             json.Number
	}{Mode: "relative", Anchor: "now", Offset: "0"}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&date); err != nil || date.Mode != "relative" {
		return period{}, errors.New("a relative date is written {mode: relative, anchor: startOfDay, offset: -7, unit: day}")
	}
	offset, err := date.Offset.Int64()
	if err != nil || offset < -maxOffset || offset > maxOffset {
		return period{}, fmt.Errorf("the offset %s is not a whole number within a million", date.Offset)
	}
	unit, known := units[strings.TrimSuffix(strings.ToLower(date.Unit), "s")]
	if !known && (date.Unit != "" || offset != 0) {
		return period{}, fmt.Errorf("%q is not a unit: choose second, minute, hour, day, week, month or year", date.Unit)
	}
	fixed := time.Duration(offset) * unit.fixed
	if date.Anchor == "now" && (offset == 0 || unit.fixed != 0) {
		return instant(clock.Now.Add(fixed)), nil // not by wall-clock time, in which an hour occurs twice in autumn
	}
	wall, err := start(date.Anchor, zone.Wall(clock.Now, clock.Zone))
	if date.Anchor == "today" {
		if fixed != 0 {
			return period{}, errors.New("today is a whole day, and moves by day, week, month or year: for a time, use the anchor startOfDay or now")
		}
		return wholeDay(unit.add(wall, int(offset)), clock.Zone), nil
	}
	name, end := strings.CutPrefix(date.Anchor, "endOf")
	if !end {
		return instant(zone.At(unit.add(wall, int(offset)), clock.Zone).Add(fixed)), err
	}
	length := units[strings.ToLower(name)]
	if wall = length.add(wall, 1); length.months > 0 { // move the next period's start, so that a month's end stays a month's end
		wall = unit.add(wall, int(offset))
	} else {
		wall = unit.add(wall.AddDate(0, 0, -1), int(offset)).AddDate(0, 0, 1)
	}
	return instant(zone.At(wall, clock.Zone).Add(fixed - precision)), err
}

// start returns the wall-clock start of an anchor's period.
func start(anchor string, now time.Time) (time.Time, error) {
	wall := now.Truncate(24 * time.Hour)
	switch anchor {
	case "now":
		return now, nil
	case "today", "startOfDay", "endOfDay":
	case "startOfWeek", "endOfWeek":
		wall = wall.AddDate(0, 0, -(int(now.Weekday())+6)%7) // to Monday
	case "startOfMonth", "endOfMonth":
		wall = wall.AddDate(0, 0, 1-now.Day())
	case "startOfYear", "endOfYear":
		wall = wall.AddDate(0, 0, 1-now.YearDay())
	default:
		return now, fmt.Errorf("%q is not an anchor: choose now, today, or startOf or endOf with Day, Week, Month or Year", anchor)
	}
	return wall, nil
}
