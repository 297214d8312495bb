package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/connection/mysqlcatalog"
	"github.com/sluice/sluice/internal/platform/fault"
)

// presentOffset is the zone as a server without zone tables can take it, so that now() in a view is the run's time of day.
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
		return failure(ctx, "set the zone for "+r.table, err)
	}
	return nil
}

// instant returns a TIMESTAMP column as a clock without changes shows it, and that clock. In a named zone it goes by the
// column's seconds, since the time of day is the same twice when the clocks go back.
func (s *session) instant(a attribute) reading {
	if s.fixed != nil {
		return reading{a.sql(), s.fixed}
	}
	return reading{fmt.Sprintf("(timestamp'1970-01-01 00:00:00' + interval unix_timestamp(%s) second)", a.sql()), time.FixedZone("+00:00", 0)}
}
