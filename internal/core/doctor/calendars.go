package doctor

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/scheduler/schedule"
)

// calendars warns of each that a schedule uses, and that lacks this year or one about to begin.
func (f *Findings) calendars(ctx context.Context, db *bun.DB) error {
	var used []string
	err := db.NewRaw(`select distinct lower(rule ->> 'calendar') from sluice.schedule where rule -> 'calendar' is not null order by 1`).Scan(ctx, &used)
	for _, name := range used {
		days, err := resource.DaysOf(ctx, db, &schedule.Rule{Calendar: name})
		if err != nil {
			return err
		}
		for _, warning := range days.Unpublished(time.Now()) {
			f.add("calendar "+name, Warning, "%s", warning)
		}
	}
	return err
}
