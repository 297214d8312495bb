package api

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// RunRequest asks for a run of a resource.
type RunRequest struct {
	Resource string            `json:"resource" example:"plan/alpha"`
	DryRun   bool              `json:"dry_run,omitempty"`
	From     timing.Date       `json:"from,omitempty" format:"date"`
	To       timing.Date       `json:"to,omitempty" format:"date"`
	Force    bool              `json:"force,omitempty"`
	Params   map[string]string `json:"params,omitempty" doc:"Values for parameters, each written as text."`
}

// AddStart adds a route that starts a run, and answers with its report at once.
func AddStart[I any](a *Router, r Route, start func(context.Context, access.Actor, *I) (*models.Run, error)) {
	r.Status = http.StatusAccepted
	Add(a, r, func(ctx context.Context, actor access.Actor, in *I) (*runs.Report, error) {
		run, err := start(ctx, actor, in)
		if err != nil {
			return nil, err
		}
		return a.Runs.Started(ctx, actor, run), nil
	})
}

func (a *Router) runs() {
	type filter struct {
		Filtered
		Status models.RunStatus `query:"status" enum:"queued,running,succeeded,partial,held,failed,cancelled"`
	}
	type logs struct {
		ByID
		Paged
	}
	Add(a, Route{ID: "list-runs", Pattern: "GET /runs", Summary: "List runs, the newest first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Run], error) {
			found, err := a.Runs.List(ctx, actor, runs.RunFilter{Filter: in.filter(), Status: in.Status})
			return PageOf(in.Paged, found, err)
		})
	AddStart(a, Route{ID: "start-run", Pattern: "POST /runs", Summary: "Run a resource now", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *struct{ Body RunRequest }) (*models.Run, error) {
			b := in.Body
			return a.Resources.Run(ctx, actor, b.Resource, resource.RunOptions{DryRun: b.DryRun, From: b.From, To: b.To, Force: b.Force, Params: b.Params})
		})
	Add(a, Route{ID: "get-run", Pattern: "GET /runs/{id}", Summary: "Get a run's report", Role: access.Viewer}, WithID(a.Runs.Report))
	Add(a, Route{ID: "list-run-logs", Pattern: "GET /runs/{id}/logs", Summary: "List a run's attempts, with their logs", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *logs) (Page[runs.LogEntry], error) {
			entries, err := a.Runs.Logs(ctx, actor, in.ID, in.Request())
			return PageOf(in.Paged, entries, err)
		})
	Add(a, Route{ID: "cancel-run", Pattern: "POST /runs/{id}/cancel", Summary: "Cancel what a run has not done yet", Role: access.Operator},
		WithID(a.Runs.CancelRun))
	AddStart(a, Route{ID: "retry-run", Pattern: "POST /runs/{id}/retry", Summary: "Run again what failed or was cancelled", Role: access.Operator},
		WithID(a.Runs.RetryRun))
}
