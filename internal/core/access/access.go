// Package access says who acts, what their role allows, and keeps the audit log.
package access

import (
	"context"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// Role is a rank: each may do all that the one below may.
type Role int

// The roles.
const (
	Viewer   Role = iota + 1 // reads
	Operator                 // starts and cancels work
	Admin                    // writes what names a server, a secret, a table or SQL
)

func (r Role) String() string { return [...]string{"nobody", "viewer", "operator", "admin"}[r] }

// UnmarshalText takes a role's name.
func (r *Role) UnmarshalText(text []byte) error {
	for _, role := range []Role{Viewer, Operator, Admin} {
		if strings.EqualFold(string(text), role.String()) {
			*r = role
			return nil
		}
	}
	return fault.Usage.New("%q is not a role: choose viewer, operator or admin", text)
}

// Actor is who calls an operation.
type Actor struct {
	Name   string
	Role   Role
	Tenant Tenant
}

// Require refuses an actor below the given role, and one of a tenant other than the default.
func (a Actor) Require(role Role) error {
	if a.Tenant.Guest() {
		return fault.Forbidden.New("a token of the tenant %s opens only that tenant's knowledge graph", a.Tenant)
	}
	return a.RequireInTenant(role)
}

// RequireInTenant is Require for an operation that keeps to the rows of the actor's own tenant.
func (a Actor) RequireInTenant(role Role) error {
	if a.Role < role {
		return fault.Forbidden.New("this needs the %s role, and %s has the %s role", role, a.Name, a.Role)
	}
	return nil
}

// Audit records that the actor did something. Call it in the transaction that does it.
func (a Actor) Audit(ctx context.Context, tx bun.IDB, action, target string) error {
	return a.AuditDetail(ctx, tx, action, target, "")
}

// AuditDetail is Audit with a line on what came of it.
func (a Actor) AuditDetail(ctx context.Context, tx bun.IDB, action, target, detail string) error {
	entry := &models.AuditEntry{
		Tenant: a.Tenant.String(), Actor: connect.Text(a.Name), Action: action, Target: connect.Text(target), Detail: connect.Text(detail),
	}
	if _, err := tx.NewInsert().Model(entry).Returning("NULL").Exec(ctx); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}
