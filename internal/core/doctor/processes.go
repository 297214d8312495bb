package doctor

import (
	"context"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/scheduler/schedule"
)

// processes checks the workers, schedulers and queues. A missing process is a warning only if there is work for it, since commands
// need neither.
func (f *Findings) processes(ctx context.Context, db *bun.DB) error {
	var workers, schedulers, schedules int
	err := db.NewRaw(`
		select count(*) filter (where role = 'worker'), count(*) filter (where role = 'scheduler'), (select count(*) from sluice.schedule where next_datetime is not null)
		from sluice.process where lease_datetime > now()`).Scan(ctx, &workers, &schedulers, &schedules)
	if err != nil {
		return err
	}
	if schedules > 0 && workers == 0 {
		f.add("workers", Warning, "none is alive to do what is scheduled: start `sluice up` or `sluice worker`")
	} else {
		f.add("workers", OK, "%d alive", workers)
	}
	if schedules > 0 && schedulers == 0 {
		f.add("schedulers", Warning, "none is alive, so no schedule fires: start `sluice up` or `sluice scheduler`")
	} else {
		f.add("schedulers", OK, "%d alive", schedulers)
	}
	reader := runs.Service{DB: db}
	queues, err := reader.Queues(ctx, access.Actor{Role: access.Viewer})
	for _, queue := range queues {
		switch name := "queue " + queue.Name; {
		case queue.Paused:
			f.add(name, Warning, "paused, with %d waiting: `sluice queue resume` ends that", queue.Waiting)
		case queue.Waiting > 0 && queue.Workers == 0:
			needs := "their handler"
			if _, label, labelled := strings.Cut(queue.Name, "+"); labelled {
				needs += " and --label " + label
			}
			f.add(name, Warning, "%d waiting, and no live worker takes them: start one with %s", queue.Waiting, needs)
		default:
			f.add(name, OK, "%d waiting, %d running", queue.Waiting, queue.Running)
		}
	}
	return err
}

// calendars warns of each calendar that a schedule uses, and that lacks this year or a year about to begin.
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
