// Package runs has the operations on runs, tasks and queues: listing, reporting, enqueueing, cancelling, retrying and pausing.
//
// It keeps no state of its own. Each change checks the actor's role, and commits together with its audit entry.
package runs

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/worker/engine"
)

// Service has the operations of this package.
type Service struct {
	DB        *bun.DB
	Log       *slog.Logger
	Engine    *engine.Engine
	Resources *resource.Store
	// Reporters are those of the features.
	Reporters []Reporter
}

// find reads the run or the task with that id.
func find[M any](ctx context.Context, db bun.IDB, noun, listing, id string) (*M, error) {
	found := new(M)
	err := db.NewSelect().Model(found).Where("id = ?", connect.Text(strings.TrimSpace(id))).Scan(ctx)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.NotFound.New("there is no %s %s: `sluice %s list` shows them", noun, id, listing)
	}
	return found, err
}

// Filter picks runs or tasks, the newest first. An empty field picks all.
type Filter struct {
	Resource     string
	Since, Until time.Time
	paging.Request
}

func (f Filter) resource() paging.Condition { return paging.EqualFold("resource", f.Resource) }

// page narrows a query to one page of the rows that meet the conditions.
func (f Filter) page(query *bun.SelectQuery, conditions ...paging.Condition) *bun.SelectQuery {
	return f.Newest(paging.Between(paging.Filter(query, conditions...), f.Since, f.Until), "create_datetime")
}
