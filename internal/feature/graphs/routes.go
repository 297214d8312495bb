package graphs

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/graph"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/models"
)

type routes struct {
	*api.Router
	services
}

func (a routes) add() {
	api.NameSchema[extraction.End](a.Router, "End")
	api.NameSchema[extraction.Mention](a.Router, "Mention")
	api.NameSchema[review.Candidate](a.Router, "Candidate")
	a.extractions()
	a.callbacks()
	a.candidates()
	a.publications()
	a.graphs()
}

// startInput is the input of the route that starts an extraction. It records the server's address as the caller used it.
type startInput struct {
	api.ByID
	address string
}

func (s *startInput) Resolve(ctx huma.Context) []error {
	request, _ := humago.Unwrap(ctx)
	s.address = api.BaseURL(request)
	return nil
}

func (a routes) extractions() {
	type filter struct {
		api.Paged
		Status extraction.Status `query:"status" enum:"created,running,finished,failed,revoked"`
	}
	type mentionFilter struct {
		api.ByID
		api.Paged
		Status    extraction.MentionStatus `query:"status" enum:"active,invalid"`
		Candidate string                   `query:"candidate_id"`
	}
	type trailFilter struct {
		api.Paged
		ID     string `query:"task_id"`
		Action string `query:"action"`
	}
	api.Add(a.Router, api.TenantRoute("list-extractors", "GET /kg/extractors", "List the extractors that the tenant may use", access.Viewer),
		listing(a.Extractions.Offers))
	api.Add(a.Router, api.TenantRoute("list-kg-tasks", "GET /kg/tasks", "List graph tasks, the newest first", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *filter) (api.Page[extraction.Extraction], error) {
			found, err := a.Extractions.List(ctx, actor, extraction.Filter{Status: in.Status, Request: in.Request()})
			return api.PageOf(in.Paged, found, err)
		})
	create := api.TenantRoute("create-kg-task", "POST /kg/tasks", "Create a graph task", access.Operator)
	create.Status = http.StatusCreated
	api.Add(a.Router, create, func(ctx context.Context, actor access.Actor, in *struct{ Body extraction.Request }) (*extraction.Extraction, error) {
		return a.Extractions.Create(ctx, actor, in.Body)
	})
	api.Add(a.Router, api.TenantRoute("get-kg-task", "GET /kg/tasks/{id}", "Get a graph task, and how far its review has come", access.Viewer), api.WithID(a.Reviews.Report))
	api.Add(a.Router, api.TenantRoute("start-kg-task", "POST /kg/tasks/{id}/start", "Hand a graph task to its extractor", access.Operator),
		func(ctx context.Context, actor access.Actor, in *startInput) (*extraction.Extraction, error) {
			return a.Extractions.Start(ctx, actor, in.ID, in.address)
		})
	api.Add(a.Router, api.TenantRoute("list-mentions", "GET /kg/tasks/{id}/mentions", "List what the extractor found", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *mentionFilter) (api.Page[extraction.Mention], error) {
			found, err := a.Reviews.Mentions(ctx, actor, in.ID, review.MentionFilter{Status: in.Status, Candidate: in.Candidate, Request: in.Request()})
			return api.PageOf(in.Paged, found, err)
		})
	api.Add(a.Router, api.TenantRoute("list-kg-audit", "GET /kg/audit", "List who did what in the tenant's graph, the newest first", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *trailFilter) (api.Page[models.AuditEntry], error) {
			filter := access.Filter{Action: in.Action, Request: in.Request()}
			if in.ID != "" {
				filter.Target = extraction.AuditTarget(in.ID)
			}
			entries, err := a.Audit.Trail(ctx, actor, filter)
			return api.PageOf(in.Paged, entries, err)
		})
}

func (a routes) graphs() {
	type filter struct {
		api.Paged
		Code string `query:"code"`
		Name string `query:"name" doc:"A part of it, in any letter case."`
	}
	type around struct {
		UID   string `path:"uid"`
		Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	}
	api.Add(a.Router, api.TenantRoute("list-graphs", "GET /kg/graphs", "List the tenant's graphs, and how far each target has come", access.Viewer), listing(a.Graphs.States))
	sync := api.TenantRoute("sync-graphs", "POST /kg/sync", "Sync what a failed or cancelled run has left", access.Operator)
	rebuild := api.TenantRoute("rebuild-graphs", "POST /kg/rebuild", "Rebuild the targets from the confirm tables", access.Operator)
	sync.Status, rebuild.Status = http.StatusAccepted, http.StatusAccepted
	api.Add(a.Router, sync, listing(a.Graphs.StartSync))
	api.Add(a.Router, rebuild, listing(a.Graphs.Rebuild))
	api.Add(a.Router, api.TenantRoute("list-nodes", "GET /kg/nodes", "List published nodes, by name", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *filter) (api.Page[graph.Node], error) {
			nodes, err := a.Graphs.Nodes(ctx, actor, graph.Filter{Code: in.Code, Name: in.Name, Request: in.Request()})
			return api.PageOf(in.Paged, nodes, err)
		})
	api.Add(a.Router, api.TenantRoute("get-node", "GET /kg/nodes/{uid}", "Get a node, its neighbours, and where it comes from", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *around) (*graph.Neighbourhood, error) {
			return a.Graphs.Neighbourhood(ctx, actor, in.UID, in.Limit)
		})
}

func listing[T any](operation func(context.Context, access.Actor) ([]T, error)) func(context.Context, access.Actor, *struct{}) (api.List[T], error) {
	return func(ctx context.Context, actor access.Actor, _ *struct{}) (api.List[T], error) {
		return api.ListOf(operation(ctx, actor))
	}
}

// signedCall is the input of a callback. It leaves the body unread, because the signature is checked as the body streams.
type signedCall struct {
	ID        string `header:"webhook-id"`
	Timestamp string `header:"webhook-timestamp"`
	Signature string `header:"webhook-signature"`
	call      extraction.Call
}

func (s *signedCall) Resolve(ctx huma.Context) []error {
	request, _ := humago.Unwrap(ctx)
	s.call = extraction.Call{Header: request.Header, Body: request.Body, Length: request.ContentLength}
	return nil
}

func (a routes) callbacks() {
	a.callback("status", "Tell of a graph task: {external_task_id, status, error}", a.Extractions.Status)
	a.callback("extract", "Hand in results: {external_task_id, records, part, last}", a.Extractions.Results)
}

func (a routes) callback(name, summary string, operation func(context.Context, extraction.Call) (*extraction.Receipt, error)) {
	route := api.Route{ID: "callback-" + name, Pattern: "POST /callback/" + name, Summary: summary}
	api.AddSigned(a.Router, route, "For extractors. It needs their Standard Webhooks signature, and no token.",
		func(ctx context.Context, in *signedCall) (*extraction.Receipt, error) {
			return operation(ctx, in.call)
		})
}
