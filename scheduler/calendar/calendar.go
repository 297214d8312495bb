// Package calendar has the kind Calendar, and fills one from the files that holidays are published in.
package calendar

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/schedule"
)

// maxDays is the most entries that a calendar may have. A year has about forty.
const maxDays = 20_000

// Kind is the kind Calendar.
func Kind() resource.AnyKind {
	return resource.Kind[schedule.Calendar]{Name: schedule.CalendarKind, Writer: access.Operator, Check: check, Keep: keepImported}
}

func check(spec *schedule.Calendar, c *resource.Checker) {
	if len(spec.Days) > maxDays {
		c.Problem("days", "it is over the limit of %d days", maxDays)
		return
	}
	if spec.Days == nil {
		spec.Days = []schedule.Day{}
	}
	off := map[timing.Date]bool{}
	for i, day := range spec.Days {
		place := fmt.Sprintf("days[%d].", i)
		switch was, listed := off[day.Date]; {
		case day.Date == "":
			c.Problem(place+"date", "it is required")
		case day.IsOffDay == nil:
			c.Problem(place+"isOffDay", "it is required: true for a day off, false for a make-up working day")
		case listed && was != *day.IsOffDay:
			c.Problem(place+"date", "%s is listed both as a day off and as a working day", day.Date)
		default:
			off[day.Date] = *day.IsOffDay
		}
	}
}

// importedDay records that an import put a day in a calendar. The record is in effect while the calendar has exactly that entry, so restoring
// a version undoes an import, or brings it back.
type importedDay struct {
	bun.BaseModel `bun:"table:sluice.imported_day"`

	Calendar string       `bun:"calendar,pk"`
	Date     timing.Date  `bun:"date,pk"`
	Day      schedule.Day `bun:"day,type:jsonb"`
	// Replaced is the entry of the applied file that the import replaced. Applying that same entry again does not overrule the import.
	Replaced *schedule.Day `bun:"replaced,type:jsonb,nullzero"`
	// Presumed marks a day from before imports were recorded. It counts as imported until a file lists its date.
	Presumed bool `bun:"presumed"`
}

// byDate is the days of a calendar.
type byDate map[timing.Date]schedule.Day

func indexed(days []schedule.Day) byDate {
	all := byDate{}
	for _, day := range days {
		all[day.Date] = day
	}
	return all
}

func (b byDate) sorted() []schedule.Day {
	return slices.SortedFunc(maps.Values(b), func(a, b schedule.Day) int { return cmp.Compare(a.Date, b.Date) })
}

// has reports whether the entry for the day's date says exactly what day does. day may be nil.
func (b byDate) has(day *schedule.Day) bool {
	if day == nil {
		return false
	}
	own, listed := b[day.Date]
	return listed && *own.IsOffDay == *day.IsOffDay && own.Name == day.Name
}

// storedDays returns a calendar's days, and the imports that are in effect among them.
func storedDays(ctx context.Context, tx bun.IDB, r *models.Resource) (days byDate, imports []importedDay, err error) {
	var calendar schedule.Calendar
	if err := json.Unmarshal(r.Spec, &calendar); err != nil {
		return nil, nil, err
	}
	days = indexed(calendar.Days)
	err = tx.NewSelect().Model(&imports).Where("calendar = ?", r.Key).Scan(ctx)
	return days, slices.DeleteFunc(imports, func(i importedDay) bool { return !days.has(&i.Day) }), err
}

// addImport puts the days in a calendar's spec, records them as imported, and returns the spec.
func addImport(ctx context.Context, tx bun.IDB, r *models.Resource, given byDate) (calendar schedule.Calendar, err error) {
	days, imports, err := storedDays(ctx, tx, r)
	if err != nil {
		return calendar, err
	}
	replaced := map[timing.Date]*schedule.Day{}
	for date, day := range days {
		replaced[date] = &day
	}
	for _, earlier := range imports {
		if !earlier.Presumed {
			replaced[earlier.Date] = earlier.Replaced
		}
	}
	var rows []importedDay
	for date, day := range given {
		days[date], rows = day, append(rows, importedDay{Calendar: r.Key, Date: date, Day: day, Replaced: replaced[date]})
	}
	calendar.Days = days.sorted()
	if r.Spec, err = json.Marshal(calendar); err != nil || len(rows) == 0 {
		return calendar, err
	}
	_, err = tx.NewInsert().Model(&rows).On("conflict (calendar, date) do update").
		Set("day = excluded.day, replaced = excluded.replaced, presumed = false").Returning("NULL").Exec(ctx)
	return calendar, err
}

// keepImported adds the imported days to a spec that is being applied. The spec overrules an imported day only with a new entry for its date.
func keepImported(ctx context.Context, tx bun.IDB, stored *models.Resource, spec *schedule.Calendar, c *resource.Checker) error {
	_, imports, err := storedDays(ctx, tx, stored)
	if err != nil {
		return err
	}
	days, kept, added, presumed := indexed(spec.Days), 0, 0, 0
	var overruled []timing.Date
	for _, imported := range imports {
		_, listed := days[imported.Date]
		switch same := days.has(&imported.Day); {
		case listed && (imported.Presumed || !same && !days.has(imported.Replaced)):
			overruled = append(overruled, imported.Date)
		case same:
			kept++
		case imported.Presumed:
			days[imported.Date], kept, presumed = imported.Day, kept+1, presumed+1
		default:
			days[imported.Date], kept, added = imported.Day, kept+1, added+1
		}
	}
	if kept > 0 {
		spec.Days = days.sorted() // as an import leaves them, so that the same file changes nothing
		check(spec, c)
	}
	if added > 0 {
		c.Warn("it keeps %s that the file does not have: to overrule one, give the file a new entry for its date", english.Plural(added, "imported day", ""))
	}
	if presumed > 0 {
		c.Warn("it keeps %s from before the upgrade that the file does not have, in case an import added them: "+
			"to remove one, apply the file once with that day and then without it, or use the console's editor", english.Plural(presumed, "day", ""))
	}
	_, err = tx.ExecContext(ctx, `delete from sluice.imported_day where calendar = ? and date = any (?::text[])`, stored.Key, pgdialect.Array(overruled))
	return err
}
