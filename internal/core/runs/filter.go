package runs

import (
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/paging"
)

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
