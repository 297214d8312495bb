package api

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/doctor"
	"github.com/sluice/sluice/internal/core/overview"
	"github.com/sluice/sluice/internal/core/token"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// TokenRequest asks for a token.
type TokenRequest struct {
	User    string          `json:"user"`
	Role    string          `json:"role" enum:"viewer,operator,admin"`
	Tenant  access.Tenant   `json:"tenant,omitempty" doc:"Of any but default, it opens that tenant's knowledge graph alone."`
	Expires timing.Duration `json:"expires,omitempty" example:"90d"`
}

func (a *api) admin() {
	type filter struct {
		Paged
		Actor  string    `query:"actor"`
		Action string    `query:"action"`
		Target string    `query:"target"`
		Since  time.Time `query:"since"`
		Until  time.Time `query:"until"`
	}
	add(a, route{id: "get-overview", pattern: "GET /overview", summary: "Get what is alive, waiting and in trouble", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (*overview.Overview, error) {
			return a.Overviews.Overview(ctx, actor)
		})
	examining := connect.NewGate(1) // the doctor opens connections of its own
	add(a, route{id: "doctor", pattern: "GET /doctor", summary: "Check the servers and the processes", role: access.Admin},
		func(ctx context.Context, _ access.Actor, _ *struct{}) (doctor.Findings, error) {
			if err := examining.Enter(ctx); err != nil {
				return doctor.Findings{}, err
			}
			defer examining.Leave()
			return a.Examine(ctx), nil
		})
	add(a, route{id: "list-audit", pattern: "GET /audit", summary: "List who did what, the newest first", role: access.Admin},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.AuditEntry], error) {
			entries, err := a.Audit.List(ctx, actor,
				access.Filter{Actor: in.Actor, Action: in.Action, Target: in.Target, Since: in.Since, Until: in.Until, Request: in.request()})
			return pageOf(in.Paged, entries, err)
		})
	add(a, route{id: "list-tokens", pattern: "GET /tokens", summary: "List the tokens and sessions that are valid", role: access.Admin},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (List[models.Token], error) {
			return whole(a.Tokens.List(ctx, actor))
		})
	add(a, route{id: "create-token", pattern: "POST /tokens", summary: "Create a token, which is shown once", role: access.Admin, status: http.StatusCreated},
		func(ctx context.Context, actor access.Actor, in *struct{ Body TokenRequest }) (*token.Issued, error) {
			request := token.Request{User: in.Body.User, Tenant: in.Body.Tenant, Lasts: in.Body.Expires.Value()}
			if err := request.Role.UnmarshalText([]byte(in.Body.Role)); err != nil {
				return nil, err
			}
			return a.Tokens.Create(ctx, actor, request)
		})
	add(a, route{id: "revoke-token", pattern: "DELETE /tokens/{id}", summary: "Revoke a token", role: access.Admin}, byID(a.Tokens.Revoke))
}
