package pipelines

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/models"
)

type routes struct {
	*api.Router
	Pipelines *pipeline.Service
}

// ResyncRequest asks for a pipeline's tables to be copied anew.
type ResyncRequest struct {
	Tables []string `json:"tables,omitempty" doc:"Left out, all of them."`
}

func (a routes) pipelines() {
	api.NameSchema[pipeline.TableStatus](a.Router, "PipelineTable")
	type rejected struct {
		api.ByName
		api.Paged
	}
	type resync struct {
		api.ByName
		Body *ResyncRequest
	}
	api.Add(a.Router, api.Route{ID: "list-pipelines", Pattern: "GET /pipelines", Summary: "List pipelines, with their counters and their lag", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *api.Paged) (api.Page[pipeline.Status], error) {
			all, err := a.Pipelines.List(ctx, actor, in.Request())
			return api.PageOf(*in, all, err)
		})
	api.Add(a.Router, api.Route{ID: "get-pipeline", Pattern: "GET /pipelines/{name}", Summary: "Get a pipeline's counters and its lag", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *api.ByName) (pipeline.Status, error) {
			return a.Pipelines.Show(ctx, actor, in.Name)
		})
	api.Add(a.Router, api.Route{ID: "list-pipeline-rejected", Pattern: "GET /pipelines/{name}/rejected", Summary: "List the rows that its target has refused", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *rejected) (api.Page[pipeline.Rejected], error) {
			rows, err := a.Pipelines.Rejected(ctx, actor, in.Name, in.Request())
			return api.PageOf(in.Paged, rows, err)
		})
	api.AddStart(a.Router, api.Route{ID: "replay-pipeline", Pattern: "POST /pipelines/{name}/replay", Summary: "Offer those rows to the target again", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *api.ByName) (*models.Run, error) {
			return a.Pipelines.StartReplay(ctx, actor, in.Name)
		})
	api.AddStart(a.Router, api.Route{ID: "resync-pipeline", Pattern: "POST /pipelines/{name}/resync", Summary: "Copy a pipeline's tables anew", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *resync) (*models.Run, error) {
			return a.Pipelines.StartResync(ctx, actor, in.Name, cmp.Or(in.Body, &ResyncRequest{}).Tables)
		})
}
