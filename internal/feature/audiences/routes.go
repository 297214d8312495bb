package audiences

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/api"
)

type routes struct {
	*api.Router
	Audiences *audience.Service
}

func (a routes) add() {
	api.NameSchema[audience.Selection](a.Router, "Selection")
	api.NameSchema[audience.Sample](a.Router, "Sample")
	type onDataset struct {
		Dataset string `path:"dataset"`
	}
	type trial struct {
		Dataset string `path:"dataset"`
		Body    rule.Node
	}
	type filter struct {
		api.Paged
		Audience string                  `query:"audience" doc:"Its name, or audience/NAME."`
		Key      string                  `query:"key"`
		Run      string                  `query:"run_id"`
		Status   audience.DeliveryStatus `query:"status" enum:"pending,attempted,delivered,failed,dropped"`
	}
	api.Add(a.Router, api.Route{ID: "preview-audience", Pattern: "GET /audiences/{name}/preview", Summary: "Get what an audience's rule selects now", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *api.ByName) (*audience.Preview, error) {
			return a.Audiences.Preview(ctx, actor, in.Name)
		})
	api.Add(a.Router, api.Route{ID: "list-fields", Pattern: "GET /datasets/{dataset}/fields", Summary: "List what a rule may test", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *onDataset) (api.List[rule.Field], error) {
			return api.ListOf(a.Audiences.Fields(ctx, actor, in.Dataset))
		})
	api.Add(a.Router, api.Route{ID: "preview-rule", Pattern: "POST /datasets/{dataset}/preview", Summary: "Get what the rule in the body selects", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *trial) (*audience.Preview, error) {
			return a.Audiences.Try(ctx, actor, &audience.Spec{Dataset: in.Dataset, Rule: in.Body})
		})
	api.Add(a.Router, api.Route{ID: "list-deliveries", Pattern: "GET /deliveries", Summary: "List what was sent for members, the newest first", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (api.Page[audience.Delivery], error) {
			name, err := resource.NameOf(audience.KindName, in.Audience)
			if err != nil {
				return api.Page[audience.Delivery]{}, err
			}
			found, err := a.Audiences.Deliveries(ctx, actor,
				audience.DeliveryFilter{Audience: name, Key: in.Key, RunID: in.Run, Status: in.Status, Request: in.Request()})
			return api.PageOf(in.Paged, found, err)
		})
	api.AddStart(a.Router, api.Route{ID: "approve-run", Pattern: "POST /runs/{id}/approve", Summary: "Act on the diff of a held run", Role: access.Operator},
		api.WithID(a.Audiences.Approve))
	api.Add(a.Router, api.Route{ID: "reject-run", Pattern: "POST /runs/{id}/reject", Summary: "Discard the diff of a held run", Role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *api.ByID) (*runs.Report, error) {
			if err := a.Audiences.Reject(ctx, actor, in.ID); err != nil {
				return nil, err
			}
			return a.Runs.Report(ctx, actor, in.ID)
		})
}
