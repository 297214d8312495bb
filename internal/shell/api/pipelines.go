package api

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/models"
)

// ResyncRequest asks for a pipeline's tables to be copied anew.
type ResyncRequest struct {
	Tables []string `json:"tables,omitempty" doc:"Left out, all of them."`
}

func (a *api) pipelines() {
	type rejected struct {
		ByName
		Paged
	}
	type resync struct {
		ByName
		Body *ResyncRequest
	}
	add(a, route{id: "list-pipelines", pattern: "GET /pipelines", summary: "List pipelines, with their counters and their lag", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *Paged) (Page[pipeline.Status], error) {
			all, err := a.Pipelines.List(ctx, actor, in.request())
			return pageOf(*in, all, err)
		})
	add(a, route{id: "get-pipeline", pattern: "GET /pipelines/{name}", summary: "Get a pipeline's counters and its lag", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByName) (pipeline.Status, error) {
			return a.Pipelines.Show(ctx, actor, in.Name)
		})
	add(a, route{id: "list-pipeline-rejected", pattern: "GET /pipelines/{name}/rejected", summary: "List the rows that its target has refused", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *rejected) (Page[pipeline.Rejected], error) {
			rows, err := a.Pipelines.Rejected(ctx, actor, in.Name, in.request())
			return pageOf(in.Paged, rows, err)
		})
	starts(a, route{id: "replay-pipeline", pattern: "POST /pipelines/{name}/replay", summary: "Offer those rows to the target again", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *ByName) (*models.Run, error) {
			return a.Pipelines.StartReplay(ctx, actor, in.Name)
		})
	starts(a, route{id: "resync-pipeline", pattern: "POST /pipelines/{name}/resync", summary: "Copy a pipeline's tables anew", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *resync) (*models.Run, error) {
			return a.Pipelines.StartResync(ctx, actor, in.Name, cmp.Or(in.Body, &ResyncRequest{}).Tables)
		})
}
