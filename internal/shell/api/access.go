package api

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/token"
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

// AccessRoutes adds the routes for tokens and the audit log.
func AccessRoutes(a *Router, audit access.Log) {
	type filter struct {
		Paged
		Actor  string    `query:"actor"`
		Action string    `query:"action"`
		Target string    `query:"target"`
		Since  time.Time `query:"since"`
		Until  time.Time `query:"until"`
	}
	Add(a, Route{ID: "list-audit", Pattern: "GET /audit", Summary: "List who did what, the newest first", Role: access.Admin},
		func(ctx context.Context, actor access.Actor, in *filter) (Page[models.AuditEntry], error) {
			entries, err := audit.List(ctx, actor,
				access.Filter{Actor: in.Actor, Action: in.Action, Target: in.Target, Since: in.Since, Until: in.Until, Request: in.Request()})
			return PageOf(in.Paged, entries, err)
		})
	Add(a, Route{ID: "list-tokens", Pattern: "GET /tokens", Summary: "List the tokens and sessions that are valid", Role: access.Admin},
		func(ctx context.Context, actor access.Actor, _ *struct{}) (List[models.Token], error) {
			return ListOf(a.Tokens.List(ctx, actor))
		})
	Add(a, Route{ID: "create-token", Pattern: "POST /tokens", Summary: "Create a token, which is shown once", Role: access.Admin, Status: http.StatusCreated},
		func(ctx context.Context, actor access.Actor, in *struct{ Body TokenRequest }) (*token.Issued, error) {
			request := token.Request{User: in.Body.User, Tenant: in.Body.Tenant, Lasts: in.Body.Expires.Value()}
			if err := request.Role.UnmarshalText([]byte(in.Body.Role)); err != nil {
				return nil, err
			}
			return a.Tokens.Create(ctx, actor, request)
		})
	Add(a, Route{ID: "revoke-token", Pattern: "DELETE /tokens/{id}", Summary: "Revoke a token", Role: access.Admin}, WithID(a.Tokens.Revoke))
}
