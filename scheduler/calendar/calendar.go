// Package calendar has the kind Calendar, and fills one from the files that holidays are published in.
package calendar

import (
	"fmt"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/timing"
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
