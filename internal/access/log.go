package access

import (
	"context"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/connect"
	"github.com/sluice/sluice/internal/paging"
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
	return l.list(ctx, actor.Tenant, filter, "true")
}

// Trail lists what was done in the knowledge graph of the actor's tenant.
func (l Log) Trail(ctx context.Context, actor Actor, filter Filter) ([]models.AuditEntry, error) {
	if err := actor.RequireInTenant(Viewer); err != nil {
		return nil, err
	}
	return l.list(ctx, actor.Tenant, filter, "split_part(target, '/', 1) in ('kg_task', 'kg_graph')")
}

func (l Log) list(ctx context.Context, tenant Tenant, filter Filter, among string) ([]models.AuditEntry, error) {
	entries := []models.AuditEntry{}
	query := l.DB.NewSelect().Model(&entries).Where("tenant = ?", tenant.String()).Where(among).OrderExpr("id desc").Limit(int64(filter.Limit))
	for condition, value := range map[string]string{
		"actor = ?": filter.Actor, "lower(target) = lower(?)": filter.Target, "? in (action, split_part(action, '.', 1))": filter.Action,
	} {
		if value != "" {
			query.Where(condition, connect.Text(value))
		}
	}
	after, err := filter.Serial()
	if err != nil {
		return nil, err
	}
	if after != 0 {
		query.Where("id < ?", after)
	}
	err = paging.Between(query, filter.Since, filter.Until).Scan(ctx)
	return entries, err
}
