package models

import (
	"time"

	"github.com/uptrace/bun"
)

// Skip is why a firing has no run.
type Skip string

// The causes of a skip.
const (
	SkipPaused  Skip = "paused"
	SkipDayOff  Skip = "day off"
	SkipMissed  Skip = "missed"
	SkipUnmet   Skip = "unmet" // the runs that it follows have not all ended as it asks
	SkipOverlap Skip = "overlap"
	SkipRefused Skip = "refused" // the resource could not start
)

// Skips lists every cause of a skip.
func Skips() []Skip {
	return []Skip{SkipPaused, SkipDayOff, SkipMissed, SkipUnmet, SkipOverlap, SkipRefused}
}

// Firing is a time at which a schedule came due, and what came of it.
type Firing struct {
	bun.BaseModel `bun:"table:sluice.firing,alias:firing" json:"-"`

	ResourceID string    `bun:"resource_id,pk" json:"-"`
	Fired      time.Time `bun:"fire_datetime,pk" json:"fired_at"`
	RunID      string    `bun:"run_id,nullzero" json:"run_id,omitempty"`
	Status     RunStatus `bun:"status,scanonly" json:"status,omitempty"` // of the run
	Skipped    Skip      `bun:"skipped,nullzero" json:"skipped,omitempty"`
	Detail     string    `bun:"detail,nullzero" json:"detail,omitempty"`
}
