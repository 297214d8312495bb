package graphs

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/shell/api"
)

// candidatePageSize is large, because callers usually want all of a task's candidates at once.
const candidatePageSize = 1000

// Grouping asks for the candidates of a graph task.
type Grouping struct {
	ID string `json:"task_id"`
}

// Grouped is the response to a Grouping: the counts of the candidates, and their first page.
type Grouped struct {
	review.Tally
	api.Page[review.Candidate]
}

// Merging names the candidate to merge into.
type Merging struct {
	Into string `json:"into"`
}

// Seen holds the query parameters of a decision on one candidate.
type Seen struct {
	Revision int64 `query:"revision" minimum:"0" doc:"The candidate's revision when you read it. If it has been decided on since, nothing changes."`
	given    bool
}

// Resolve distinguishes a revision of 0 from a missing one, since huma does not allow a pointer as a parameter.
func (s *Seen) Resolve(ctx huma.Context) []error {
	s.given = ctx.Query("revision") != ""
	return nil
}

// Previewing holds the query parameters of a publish, a rollback or a revoke.
type Previewing struct {
	DryRun bool   `query:"dry_run" doc:"Only give the impact."`
	Digest string `query:"digest" doc:"That of a dry run. If the impact has changed since, nothing changes."`
}

func (a routes) candidates() {
	type filter struct {
		ID     string                 `query:"task_id" required:"true"`
		Status review.CandidateStatus `query:"status" enum:"pending,approved,rejected,merged"`
		Kind   extraction.ElementKind `query:"kind" enum:"entity,relation"`
		Code   string                 `query:"code"`
		Name   string                 `query:"name"`
		After  string                 `query:"after"`
		Limit  int                    `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
	}
	type deciding struct {
		api.ByID
		Seen
	}
	type merging struct {
		api.ByID
		Seen
		Body Merging
	}
	page := func(ctx context.Context, actor access.Actor, id string, filter review.Filter) (api.Page[review.Candidate], error) {
		found, err := a.Reviews.Candidates(ctx, actor, id, filter)
		return api.Page[review.Candidate]{Items: found, Next: paging.Next(filter.Request, found)}, err
	}
	decide := func(ctx context.Context, actor access.Actor, verb review.Verb, id, into string, seen Seen) (*review.Candidate, error) {
		decision := review.Decision{IDs: []string{id}, Into: into}
		if seen.given {
			decision.Revision = &seen.Revision
		}
		if _, err := a.Reviews.Decide(ctx, actor, verb, decision); err != nil {
			return nil, err
		}
		return a.Reviews.Candidate(ctx, actor, id)
	}
	api.Add(a.Router, api.TenantRoute("create-candidates", "POST /candidates/from-mentions", "Group a graph task's mentions into candidates", access.Operator),
		func(ctx context.Context, actor access.Actor, in *struct{ Body Grouping }) (grouped Grouped, err error) {
			if grouped.Tally, err = a.Reviews.Group(ctx, actor, in.Body.ID); err == nil {
				grouped.Page, err = page(ctx, actor, in.Body.ID, review.Filter{Request: paging.Request{Limit: candidatePageSize}})
			}
			return grouped, err
		})
	api.Add(a.Router, api.TenantRoute("list-candidates", "GET /candidates", "List a graph task's candidates", access.Viewer),
		func(ctx context.Context, actor access.Actor, in *filter) (api.Page[review.Candidate], error) {
			return page(ctx, actor, in.ID, review.Filter{
				Selection: review.Selection{Kind: in.Kind, Code: in.Code, Name: in.Name}, Status: in.Status, Request: paging.Request{After: in.After, Limit: in.Limit},
			})
		})
	api.Add(a.Router, api.TenantRoute("get-candidate", "GET /candidates/{id}", "Get a candidate", access.Viewer), api.WithID(a.Reviews.Candidate))
	for verb, summary := range map[review.Verb]string{review.Approve: "Approve", review.Reject: "Reject", review.Merge: "Merge", review.Reopen: "Take back the decision on"} {
		name := string(verb)
		api.Add(a.Router, api.TenantRoute(name+"-candidates", "POST /candidates/"+name, summary+" many candidates, all or none", access.Operator),
			func(ctx context.Context, actor access.Actor, in *struct{ Body review.Decision }) (*review.Decided, error) {
				return a.Reviews.Decide(ctx, actor, verb, in.Body)
			})
		one := api.TenantRoute(name+"-candidate", "POST /candidates/{id}/"+name, summary+" a candidate", access.Operator)
		if verb == review.Merge {
			api.Add(a.Router, one, func(ctx context.Context, actor access.Actor, in *merging) (*review.Candidate, error) {
				return decide(ctx, actor, verb, in.ID, in.Body.Into, in.Seen)
			})
		} else {
			api.Add(a.Router, one, func(ctx context.Context, actor access.Actor, in *deciding) (*review.Candidate, error) {
				return decide(ctx, actor, verb, in.ID, "", in.Seen)
			})
		}
	}
}

func (a routes) publications() {
	type onTask struct {
		ID string `query:"task_id" required:"true"`
		Previewing
	}
	type revoking struct {
		api.ByID
		Previewing
	}
	api.Add(a.Router, api.TenantRoute("publish", "POST /publish", "Put what is approved of a graph task into the graph", access.Operator),
		func(ctx context.Context, actor access.Actor, in *onTask) (*review.Impact, error) {
			return a.Reviews.Publish(ctx, actor, in.ID, review.Options(in.Previewing))
		})
	api.Add(a.Router, api.TenantRoute("rollback", "POST /rollback", "Take a graph task out of the graph", access.Operator),
		func(ctx context.Context, actor access.Actor, in *onTask) (*review.Impact, error) {
			return a.Reviews.Rollback(ctx, actor, in.ID, review.Options(in.Previewing))
		})
	api.Add(a.Router, api.TenantRoute("revoke-kg-task", "POST /kg/tasks/{id}/revoke", "Take a graph task out for good", access.Operator),
		func(ctx context.Context, actor access.Actor, in *revoking) (*review.Impact, error) {
			return a.Reviews.Revoke(ctx, actor, in.ID, review.Options(in.Previewing))
		})
}
