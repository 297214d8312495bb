package api

import (
	"context"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/spool"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/scheduler/calendar"
	"github.com/sluice/sluice/scheduler/firing"
)

// ScheduleRoutes adds the routes for schedules and calendars.
func ScheduleRoutes(a *Router, firings *firing.Service, calendars *calendar.Service) {
	type next struct {
		ByRef
		From  string `query:"from" doc:"A time, or a day in the schedule's zone. Left out, now."`
		Count int    `query:"count" default:"10"`
	}
	type pastFirings struct {
		ByRef
		Paged
	}
	type backfill struct {
		ByRef
		Body firing.Backfill
	}
	type days struct {
		Calendar string `path:"name"`
		Upload
	}
	Add(a, Route{ID: "list-schedules", Pattern: "GET /schedules", Summary: "List schedules, each with its next and its last firing", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *Paged) (Page[firing.Overview], error) {
			all, err := firings.Schedules(ctx, actor, in.Request())
			return PageOf(*in, all, err)
		})
	Add(a, Route{ID: "list-fire-times", Pattern: "GET /resources/{kind}/{name}/next", Summary: "Get a schedule's coming fire times", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *next) (*firing.Outlook, error) {
			var from timing.Moment
			if err := from.UnmarshalText([]byte(in.From)); err != nil && in.From != "" {
				return nil, fault.Usage.New("from: %w", err)
			}
			return firings.Next(ctx, actor, in.ref(), from, in.Count)
		})
	Add(a, Route{ID: "list-firings", Pattern: "GET /resources/{kind}/{name}/firings", Summary: "List past firings, with the cause of each skip", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *pastFirings) (Page[models.Firing], error) {
			found, err := firings.Firings(ctx, actor, in.ref(), in.Request())
			return PageOf(in.Paged, found, err)
		})
	Add(a, Route{ID: "pause-schedule", Pattern: "POST /resources/{kind}/{name}/pause", Summary: "Keep a schedule from starting runs", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (resource.Changed, error) {
			return a.Resources.Pause(ctx, actor, in.ref())
		})
	Add(a, Route{ID: "resume-schedule", Pattern: "POST /resources/{kind}/{name}/resume", Summary: "End the pause of a schedule", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (resource.Changed, error) {
			return a.Resources.Resume(ctx, actor, in.ref())
		})
	Add(a, Route{
		ID: "backfill", Pattern: "POST /resources/{kind}/{name}/backfill", Summary: "Run a range of past fire times",
		Role: access.Operator, Status: http.StatusAccepted,
	}, func(ctx context.Context, actor access.Actor, in *backfill) (List[firing.Filled], error) {
		return ListOf(firings.Backfill(ctx, actor, in.ref(), in.Body))
	})
	Add(a, Route{
		ID: "import-calendar", Pattern: "POST /calendars/{name}/import", Summary: "Add a year of holiday-cn, or a sheet of dates, to a calendar",
		Role: access.Operator, MaxBodyBytes: resource.MaxFileBytes,
	}, func(ctx context.Context, actor access.Actor, in *days) (_ *calendar.Imported, err error) {
		file := calendar.File{ReadOptions: in.ReadOptions()}
		err = in.ReadFile(func(name string, content spool.File) (err error) {
			file.Name = name
			file.Content, err = io.ReadAll(spool.Reader(content))
			return err
		})
		if err != nil {
			return nil, err
		}
		if err := file.Check(); err != nil {
			return nil, err
		}
		return calendars.Import(ctx, actor, in.Calendar, file)
	})
}
