package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/models"
)

// starting knows where it was called.
type starting struct {
	ByID
	address string
}

func (s *starting) Resolve(ctx huma.Context) []error {
	request, _ := humago.Unwrap(ctx)
	s.address = extraction.AddressOf(request)
	return nil
}

func (a *api) extractions() {
	type filter struct {
		Paged
		Status models.ExtractionStatus `query:"status" enum:"created,running,finished,failed,revoked"`
	}
	type mentionFilter struct {
		ByID
		Paged
		Status    models.MentionStatus `query:"status" enum:"active,invalid"`
		Candidate string               `query:"candidate_id"`
	}
	type trailFilter struct {
		Paged
		ID     string `query:"task_id"`
		Action string `query:"action"`
	}
	add(a, tenants("list-extractors", "GET /kg/extractors", "List the extractors that the tenant may use", access.Viewer),
		func(ctx context.Context, actor access.Actor, _ *struct{}) (List[extraction.Offer], error) {
			return whole(a.Extractions.Offers(ctx, actor))
		})
	add(a, tenants("list-kg-tasks", "GET /kg/tasks", "List graph tasks, the newest first", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.Extraction], error) {
			found, err := a.Extractions.List(ctx, actor, extraction.Filter{Status: in.Status, Request: in.request()})
			return pageOf(in.Paged, found, err)
		})
	create := tenants("create-kg-task", "POST /kg/tasks", "Create a graph task", access.Operator)
	create.status = http.StatusCreated
	add(a, create, func(ctx context.Context, actor access.Actor, in *struct{ Body extraction.Request }) (*models.Extraction, error) {
		return a.Extractions.Create(ctx, actor, in.Body)
	})
	add(a, tenants("get-kg-task", "GET /kg/tasks/{id}", "Get a graph task, and how far its review has come", access.Viewer), byID(a.Reviews.Report))
	add(a, tenants("start-kg-task", "POST /kg/tasks/{id}/start", "Hand a graph task to its extractor", access.Operator),
		func(ctx context.Context, actor access.Actor, in *starting) (*models.Extraction, error) {
			return a.Extractions.Start(ctx, actor, in.ID, in.address)
		})
	add(a, tenants("list-mentions", "GET /kg/tasks/{id}/mentions", "List what the extractor found", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *mentionFilter) (Page[models.Mention], error) {
			found, err := a.Reviews.Mentions(ctx, actor, in.ID, review.MentionFilter{Status: in.Status, Candidate: in.Candidate, Request: in.request()})
			return pageOf(in.Paged, found, err)
		})
	add(a, tenants("list-kg-audit", "GET /kg/audit", "List who did what in the tenant's graph, the newest first", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *trailFilter) (Page[models.AuditEntry], error) {
			filter := access.Filter{Action: in.Action, Request: in.request()}
			if in.ID != "" {
				filter.Target = extraction.AuditTarget(in.ID)
			}
			entries, err := a.Audit.Trail(ctx, actor, filter)
			return pageOf(in.Paged, entries, err)
		})
}

func (a *api) graphs() {
	type filter struct {
		Paged
		Code string `query:"code"`
		Name string `query:"name" doc:"A part of it, in any letter case."`
	}
	type around struct {
		UID   string `path:"uid"`
		Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	}
	add(a, tenants("list-graphs", "GET /kg/graphs", "List the tenant's graphs, and how far each target has come", access.Viewer), listing(a.Graphs.States))
	sync := tenants("sync-graphs", "POST /kg/sync", "Sync what a failed or cancelled run has left", access.Operator)
	rebuild := tenants("rebuild-graphs", "POST /kg/rebuild", "Rebuild the targets from the confirm tables", access.Operator)
	sync.status, rebuild.status = http.StatusAccepted, http.StatusAccepted
	add(a, sync, listing(a.Graphs.StartSync))
	add(a, rebuild, listing(a.Graphs.Rebuild))
	add(a, tenants("list-nodes", "GET /kg/nodes", "List published nodes, by name", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *filter) (Page[graph.Node], error) {
			nodes, err := a.Graphs.Nodes(ctx, actor, graph.Filter{Code: in.Code, Name: in.Name, Request: in.request()})
			return pageOf(in.Paged, nodes, err)
		})
	add(a, tenants("get-node", "GET /kg/nodes/{uid}", "Get a node, its neighbours, and where it comes from", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *around) (*graph.Neighbourhood, error) {
			return a.Graphs.Neighbourhood(ctx, actor, in.UID, in.Limit)
		})
}

func listing[T any](operation func(context.Context, access.Actor) ([]T, error)) func(context.Context, access.Actor, *struct{}) (List[T], error) {
	return func(ctx context.Context, actor access.Actor, _ *struct{}) (List[T], error) {
		return whole(operation(ctx, actor))
	}
}
