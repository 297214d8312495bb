package access

import (
	"context"
	"strings"
	"time"

	"github.com/uptrace/bun"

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

// List is for admins, since it shows what everybody in their tenant did.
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
