package mysqlcatalog

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// NeedsZoneTables returns the message for a result of Conversion, with the consequence and the remedy.
func NeedsZoneTables(conversion string, zone *time.Location) string {
	return fmt.Sprintf("%s, and the server does not know the zone %s, so times could be an hour or more off: load the server's time zone tables "+
		"(`mysql_tzinfo_to_sql /usr/share/zoneinfo | mysql mysql`), or use a zone without clock changes, such as UTC", conversion, zone)
}

// ChangesClocks reports whether a zone has had more than one offset since the year 2000, or is about to. Earlier changes
// do not count, or nearly every zone would: China's last was in 1991.
func ChangesClocks(zone *time.Location) bool {
	at, horizon := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).In(zone), time.Now().AddDate(2, 0, 0)
	for _, first := at.Zone(); !at.IsZero() && at.Before(horizon); _, at = at.ZoneBounds() {
		if _, offset := at.Zone(); offset != first {
			return true
		}
	}
	return false
}

// Conversion says where a statement may convert between an instant and a time of day by the session's zone, and is empty
// where it does not. The text follows a subject, such as "line 3".
func (c *Catalog) Conversion(ctx context.Context, sql string) (string, error) {
	programs, err := c.reach(ctx, sql)
	if err != nil {
		return "", err
	}
	own := programs[0]
	if own.SetsZone {
		c.ownZone = own.OwnZone
	}
	if err := c.declare(ctx, own.program); err != nil || c.ownZone {
		return "", err
	}
	for _, r := range programs {
		if why, err := c.conversionIn(ctx, r); err != nil || why != "" {
			return why, err
		}
	}
	return "", nil
}

func (c *Catalog) conversionIn(ctx context.Context, r reached) (string, error) {
	switch {
	case r.Conversion != "":
		return "uses " + r.Conversion + r.through(), nil
	case r.ReadsClock && c.ClockIsWrong:
		return "uses the present time" + r.through(), nil
	case r.Dynamic:
		return "runs SQL that is made at run time" + r.through() + ", which may use a TIMESTAMP", nil
	case r.unreadable != "" && r.on == nil: // a trigger already runs in the zone of whoever writes to its table
		return fmt.Sprintf("uses %s, which may use a TIMESTAMP (Sluice can tell if the Connection's user has the right %s)", r.what, r.unreadable), nil
	}
	tables := r.tables
	if r.on != nil {
		tables = append(slices.Clip(tables), r.on)
	}
	for _, t := range tables {
		columns, err := c.timestampsOf(ctx, t)
		if err != nil {
			return "", err
		}
		for _, column := range columns {
			if r.Converted[column] || r.ConvertsAll || slices.Contains(r.writes, write{t, true}) {
				return fmt.Sprintf("uses the TIMESTAMP column %s.%s%s", t.name, column, r.through()), nil
			}
		}
	}
	return "", nil
}

// declare adds the TIMESTAMP columns that a statement makes, for the statements after it.
func (c *Catalog) declare(ctx context.Context, p *program) error {
	if p.Declared == nil {
		return nil
	}
	name, err := c.qualify(ctx, p, p.Declares)
	c.tables[name] = append(c.tables[name], &table{name: name.Name, described: true, triggers: []trigger{}, timestamps: p.Declared})
	return err
}
