package pipeline

import (
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// State is where one of a pipeline's tables stands.
type State string

// The states.
const (
	Copying   State = "copying"
	Copied    State = "copied" // by each run anew
	Following State = "following"
	Stopped   State = "stopped"
)

// Counters only ever rise.
type Counters struct {
	Read     int64 `bun:"read" json:"read"`
	Inserted int64 `bun:"inserted" json:"inserted"`
	Updated  int64 `bun:"updated" json:"updated"`
	Deleted  int64 `bun:"deleted" json:"deleted"`
	Rejected int64 `bun:"rejected" json:"rejected"`
	Bytes    int64 `bun:"bytes" json:"bytes"`
}

// Since is what they have gained.
func (c Counters) Since(was Counters) models.Counters {
	return models.Counters{
		"read": max(0, c.Read-was.Read), "inserted": max(0, c.Inserted-was.Inserted), "updated": max(0, c.Updated-was.Updated),
		"deleted": max(0, c.Deleted-was.Deleted), "rejected": max(0, c.Rejected-was.Rejected), "bytes": max(0, c.Bytes-was.Bytes),
	}
}

// TableStatus is what a pipeline last reported of one source table, or one query.
type TableStatus struct {
	bun.BaseModel `bun:"table:sluice.pipeline_table,alias:pipeline_table" json:"-"`

	PipelineID string `bun:"pipeline_id,pk" json:"-"`
	To         string `bun:"target,pk" json:"to"`
	// From is empty for a query.
	From  string `bun:"source,pk" json:"from,omitempty"`
	State State  `bun:"state" json:"state"`
	// Detail says why it has stopped.
	Detail string `bun:"detail" json:"detail,omitempty"`
	Counters
	// Waiting is how many rejected rows there are to replay.
	Waiting int64     `bun:"waiting" json:"waiting"`
	Stopped time.Time `bun:"stop_datetime,nullzero" json:"stopped_at,omitzero"`
	// Lag is left out while it is being copied.
	Lag *float64 `bun:"lag,scanonly" json:"lag_seconds,omitempty"`
}
