package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// Log reads the audit log.
type Log struct{ DB *bun.DB }

// Filter picks entries, the newest first. An empty field picks all.
type Filter struct {
	Actor, Target string
	// Action is one, such as run.start, or all of a kind, such as run.
	Action       string
	Since, Until time.Time
	paging.Request
}

// List returns the entries of the actor's tenant. It needs the admin role, since it shows what everybody did.
func (l Log) List(ctx context.Context, actor Actor, filter Filter) ([]models.AuditEntry, error) {
	if err := actor.Require(Admin); err != nil {
		return nil, err
	}
	return l.list(ctx, actor.Tenant, filter, false)
}

// Trail lists what was done in the knowledge graph of the actor's tenant.
func (l Log) Trail(ctx context.Context, actor Actor, filter Filter) ([]models.AuditEntry, error) {
	if err := actor.RequireInTenant(Viewer); err != nil {
		return nil, err
	}
	return l.list(ctx, actor.Tenant, filter, true)
}

func (l Log) list(ctx context.Context, tenant Tenant, filter Filter, graphOnly bool) ([]models.AuditEntry, error) {
	entries := []models.AuditEntry{}
	query := l.DB.NewSelect().Model(&entries)
	if graphOnly {
		query.Where("split_part(target, '/', 1) in ('kg_task', 'kg_graph')") // the condition of the index audit_log_trail
	}
	action := bun.Safe("action")
	if !strings.Contains(filter.Action, ".") {
		action = "split_part(action, '.', 1)"
	}
	paging.Filter(query, paging.EqualFold("target", filter.Target), paging.Equal("tenant", tenant.String(), graphOnly),
		paging.Equal(action, filter.Action, true), paging.Equal("actor", filter.Actor, true))
	err := filter.NewestSerial(paging.Between(query, filter.Since, filter.Until)).Scan(ctx)
	return entries, err
}

// Audit records that the actor did something. Call it in the transaction that does it.
func (a Actor) Audit(ctx context.Context, tx bun.IDB, action, target string) error {
	return a.AuditDetail(ctx, tx, action, target, "")
}

// AuditDetail is Audit with a line of detail, such as the outcome.
func (a Actor) AuditDetail(ctx context.Context, tx bun.IDB, action, target, detail string) error {
	entry := &models.AuditEntry{
		Tenant: a.Tenant.String(), Actor: connect.Text(a.Name), Action: action, Target: connect.Text(target), Detail: connect.Text(detail),
	}
	if _, err := tx.NewInsert().Model(entry).Returning("NULL").Exec(ctx); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}
