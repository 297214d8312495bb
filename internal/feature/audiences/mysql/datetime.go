package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/connection/mysqlcatalog"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	wallLayout = "2006-01-02 15:04:05.999999"
	wallForm   = "cast(? as datetime(6))"
	// widestOffset is more than any zone's offset from UTC.
	widestOffset = 24 * time.Hour
)

// datetime is a column of wall-clock times. A text may name its own zone, so a text column has two readings, of which one is NULL.
type datetime struct {
	readings []reading
	valid    string // true unless it is NULL, or no day of the calendar
	// shown is the SQL for a record: the first reading, or a time in UTC with a Z after it.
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

// compare converts the instant to the column's zone, so that an index can be used. Near a clock change, each side has its own offset.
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

// clockChange is a change of a zone's offset. Wall times from wall on have the offset after it. So, as in PostgreSQL, a time that
// occurs twice means the second, and a skipped time has the offset before.
type clockChange struct {
	wall          time.Time
	before, after time.Duration
}

func (c clockChange) offsets() []time.Duration { return []time.Duration{c.before, c.after} }

// changeNear returns the clock change within a day of t. If there is none, both its offsets are equal.
func changeNear(t time.Time, zone *time.Location) clockChange {
	late := t.Add(widestOffset).In(zone)
	_, before := t.Add(-widestOffset).In(zone).Zone()
	_, after := late.Zone()
	moment, _ := late.ZoneBounds()
	c := clockChange{before: time.Duration(before) * time.Second, after: time.Duration(after) * time.Second}
	c.wall = moment.UTC().Add(c.after)
	return c
}

// instantOf converts a wall time, which is given as if it were in UTC, to the instant that it means in zone.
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

// presentOffset returns the zone's current offset, which a server without zone tables accepts. So now() in a view gives the run's time of day.
func presentOffset(zone *time.Location) *time.Location {
	now := time.Now().In(zone)
	if _, seconds := now.Zone(); seconds > -13*3600 && seconds <= 13*3600 { // MariaDB takes no other
		return time.FixedZone(now.Format("-07:00"), seconds)
	}
	return time.FixedZone("+00:00", 0)
}

// useZoneIfNeeded gives the session the run's zone by name where the dataset is a view whose result could otherwise be
// wrong. A table never needs that, since its TIMESTAMPs are converted here.
func (r *reader) useZoneIfNeeded(ctx context.Context) error {
	_, wanted := time.Now().In(r.zone).Zone()
	_, given := time.Now().In(r.fixed).Zone()
	if wanted == given && !mysqlcatalog.ChangesClocks(r.zone) {
		return nil
	}
	var why string
	catalog, err := mysqlcatalog.Open(ctx, r.conn)
	if err == nil {
		catalog.ClockIsWrong = wanted != given
		why, err = catalog.Conversion(ctx, "select 1 from "+r.table)
	}
	if err == nil && why != "" {
		r.fixed = nil
		_, err = r.conn.ExecContext(ctx, `set time_zone = ?`, r.zone.String())
	}
	if connection.IsUnknownZone(err) {
		return fault.Invalid.New("the dataset %s", mysqlcatalog.NeedsZoneTables(why, r.zone))
	}
	if err != nil {
		return classifyError(ctx, "set the zone for "+r.table, err)
	}
	return nil
}

// instant reads a TIMESTAMP column at a fixed offset. In a named zone it uses the column's Unix time, because a wall time
// occurs twice when the clocks go back.
func (s *session) instant(a attribute) reading {
	if s.fixed != nil {
		return reading{a.sql(), s.fixed}
	}
	return reading{fmt.Sprintf("(timestamp'1970-01-01 00:00:00' + interval unix_timestamp(%s) second)", a.sql()), time.FixedZone("+00:00", 0)}
}
