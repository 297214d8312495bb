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

func (a *api) schedules() {
	type next struct {
		ByRef
		From  string `query:"from" doc:"A time, or a day in the schedule's zone. Left out, now."`
		Count int    `query:"count" default:"10"`
	}
	type firings struct {
		ByRef
		Paged
	}
	type backfill struct {
		ByRef
		Body firing.Backfill
	}
	type days struct {
		Calendar string `path:"name"`
		Attached
	}
	add(a, route{id: "list-schedules", pattern: "GET /schedules", summary: "List schedules, each with its next and its last firing", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *Paged) (Page[firing.Overview], error) {
			all, err := a.Firings.Schedules(ctx, actor, in.request())
			return pageOf(*in, all, err)
		})
	add(a, route{id: "list-fire-times", pattern: "GET /resources/{kind}/{name}/next", summary: "Get a schedule's coming fire times", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *next) (*firing.Outlook, error) {
			var from timing.Moment
			if err := from.UnmarshalText([]byte(in.From)); err != nil && in.From != "" {
				return nil, fault.Usage.New("from: %w", err)
			}
			return a.Firings.Next(ctx, actor, in.ref(), from, in.Count)
		})
	add(a, route{id: "list-firings", pattern: "GET /resources/{kind}/{name}/firings", summary: "List past firings, with the cause of each skip", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *firings) (Page[models.Firing], error) {
			found, err := a.Firings.Firings(ctx, actor, in.ref(), in.request())
			return pageOf(in.Paged, found, err)
		})
	add(a, route{id: "pause-schedule", pattern: "POST /resources/{kind}/{name}/pause", summary: "Keep a schedule from starting runs", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (resource.Changed, error) {
			return a.Resources.Pause(ctx, actor, in.ref())
		})
	add(a, route{id: "resume-schedule", pattern: "POST /resources/{kind}/{name}/resume", summary: "End the pause of a schedule", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByRef) (resource.Changed, error) {
			return a.Resources.Resume(ctx, actor, in.ref())
		})
	add(a, route{
		id: "backfill", pattern: "POST /resources/{kind}/{name}/backfill", summary: "Run a range of past fire times",
		role: access.Operator, status: http.StatusAccepted,
	}, func(ctx context.Context, actor access.Actor, in *backfill) (List[firing.Filled], error) {
		return whole(a.Firings.Backfill(ctx, actor, in.ref(), in.Body))
	})
	add(a, route{
		id: "import-calendar", pattern: "POST /calendars/{name}/import", summary: "Add a year of holiday-cn, or a sheet of dates, to a calendar",
		role: access.Operator, bodyBytes: resource.MaxFileBytes,
	}, func(ctx context.Context, actor access.Actor, in *days) (_ *calendar.Imported, err error) {
		file := calendar.File{ReadOptions: in.readOptions()}
		err = in.readFile(func(name string, content spool.File) (err error) {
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
		return a.Calendars.Import(ctx, actor, in.Calendar, file)
	})
}
