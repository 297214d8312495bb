package api

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/work"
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

// starts adds a route that starts a run, and answers with its report at once.
func starts[I any](a *api, r route, start func(context.Context, access.Actor, *I) (*models.Run, error)) {
	r.status = http.StatusAccepted
	add(a, r, func(ctx context.Context, actor access.Actor, in *I) (*work.Report, error) {
		run, err := start(ctx, actor, in)
		if err != nil {
			return nil, err
		}
		return a.Work.Started(ctx, actor, run), nil
	})
}

func (a *api) runs() {
	type filter struct {
		Filtered
		Status models.RunStatus `query:"status" enum:"queued,running,succeeded,partial,held,failed,cancelled"`
	}
	type logs struct {
		ByID
		Paged
	}
	add(a, route{id: "list-runs", pattern: "GET /runs", summary: "List runs, the newest first", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Run], error) {
			runs, err := a.Work.Runs(ctx, actor, work.RunFilter{Filter: in.filter(), Status: in.Status})
			return pageOf(in.Paged, runs, err)
		})
	starts(a, route{id: "start-run", pattern: "POST /runs", summary: "Run a resource now", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *struct{ Body RunRequest }) (*models.Run, error) {
			b := in.Body
			return a.Resources.Run(ctx, actor, b.Resource, resource.RunOptions{DryRun: b.DryRun, From: b.From, To: b.To, Force: b.Force, Params: b.Params})
		})
	add(a, route{id: "get-run", pattern: "GET /runs/{id}", summary: "Get a run's report", role: access.Viewer}, byID(a.Work.Report))
	add(a, route{id: "list-run-logs", pattern: "GET /runs/{id}/logs", summary: "List a run's attempts, with their logs", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *logs) (Page[work.LogEntry], error) {
			entries, err := a.Work.Logs(ctx, actor, in.ID, in.request())
			return pageOf(in.Paged, entries, err)
		})
	add(a, route{id: "cancel-run", pattern: "POST /runs/{id}/cancel", summary: "Cancel what a run has not done yet", role: access.Operator},
		byID(a.Work.CancelRun))
	starts(a, route{id: "retry-run", pattern: "POST /runs/{id}/retry", summary: "Run again what failed or was cancelled", role: access.Operator},
		byID(a.Work.RetryRun))
	starts(a, route{id: "approve-run", pattern: "POST /runs/{id}/approve", summary: "Act on the diff of a held run", role: access.Operator},
		byID(a.Audiences.Approve))
	add(a, route{id: "reject-run", pattern: "POST /runs/{id}/reject", summary: "Discard the diff of a held run", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByID) (*work.Report, error) {
			if err := a.Audiences.Reject(ctx, actor, in.ID); err != nil {
				return nil, err
			}
			return a.Work.Report(ctx, actor, in.ID)
		})
}
