package api

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/rule"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/models"
)

func (a *api) audiences() {
	type onDataset struct {
		Dataset string `path:"dataset"`
	}
	type trial struct {
		Dataset string `path:"dataset"`
		Body    rule.Node
	}
	type filter struct {
		Paged
		Audience string                `query:"audience" doc:"Its name, or audience/NAME."`
		Key      string                `query:"key"`
		Run      string                `query:"run_id"`
		Status   models.DeliveryStatus `query:"status" enum:"pending,attempted,delivered,failed,dropped"`
	}
	add(a, route{id: "preview-audience", pattern: "GET /audiences/{name}/preview", summary: "Get what an audience's rule selects now", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *ByName) (*audience.Preview, error) {
			return a.Audiences.Preview(ctx, actor, in.Name)
		})
	add(a, route{id: "list-fields", pattern: "GET /datasets/{dataset}/fields", summary: "List what a rule may test", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *onDataset) (List[rule.Field], error) {
			return whole(a.Audiences.Fields(ctx, actor, in.Dataset))
		})
	add(a, route{id: "preview-rule", pattern: "POST /datasets/{dataset}/preview", summary: "Get what the rule in the body selects", role: access.Operator},
		func(ctx context.Context, actor access.Actor, in *trial) (*audience.Preview, error) {
			return a.Audiences.Try(ctx, actor, &audience.Spec{Dataset: in.Dataset, Rule: in.Body})
		})
	add(a, route{id: "list-deliveries", pattern: "GET /deliveries", summary: "List what was sent for members, the newest first", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[audience.Delivery], error) {
			name, err := resource.NameOf(audience.KindName, in.Audience)
			if err != nil {
				return Page[audience.Delivery]{}, err
			}
			found, err := a.Audiences.Deliveries(ctx, actor,
				audience.DeliveryFilter{Audience: name, Key: in.Key, RunID: in.Run, Status: in.Status, Request: in.request()})
			return pageOf(in.Paged, found, err)
		})
}
