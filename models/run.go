package models

import (
	"encoding/json"
	"time"

	"github.com/uptrace/bun"
)

// RunStatus is where a run stands.
type RunStatus string

// The statuses of a run.
const (
	RunQueued    RunStatus = "queued" // waits for another run of its lane, whose runs run one at a time
	RunRunning   RunStatus = "running"
	RunSucceeded RunStatus = "succeeded"
	RunPartial   RunStatus = "partial"
	RunHeld      RunStatus = "held" // it stopped for approval
	RunFailed    RunStatus = "failed"
	RunCancelled RunStatus = "cancelled"
)

// RunStatuses lists every status of a run.
func RunStatuses() []RunStatus {
	return []RunStatus{RunQueued, RunRunning, RunSucceeded, RunPartial, RunHeld, RunFailed, RunCancelled}
}

// Ended reports whether s is final.
func (s RunStatus) Ended() bool { return s != RunQueued && s != RunRunning }

// Trigger is what started a run.
type Trigger string

// The triggers of a run.
const (
	Manual    Trigger = "manual"
	Scheduled Trigger = "schedule"
	Retry     Trigger = "retry"
	Event     Trigger = "event" // the end of the runs that its schedule names
	Member    Trigger = "flow"
	Backfill  Trigger = "backfill"
)

// Run is a task and all that it spawns.
type Run struct {
	bun.BaseModel `bun:"table:sluice.run,alias:run" json:"-"`

	ID              string          `bun:"id,pk" json:"id"`
	Status          RunStatus       `bun:"status" json:"status"`
	Resource        string          `bun:"resource" json:"resource"`
	ResourceVersion int             `bun:"resource_version,nullzero" json:"resource_version,omitempty"`
	Trigger         Trigger         `bun:"trigger" json:"trigger"`
	Actor           string          `bun:"actor" json:"actor"`
	CauseID         string          `bun:"cause_id,nullzero" json:"cause_id,omitempty"`
	DryRun          bool            `bun:"dry_run" json:"dry_run,omitempty"`
	Lane            string          `bun:"lane,nullzero" json:"-"`
	CancelRequested bool            `bun:"cancel_requested" json:"-"`
	Worked          bool            `bun:"worked" json:"-"`
	Held            bool            `bun:"held" json:"-"`
	Tasks           Tally           `bun:"embed:tasks_" json:"tasks"`
	Counters        Counters        `bun:"counters,type:jsonb,nullzero" json:"counters"`
	Params          json.RawMessage `bun:"params,type:json,nullzero" json:"params,omitempty"`
	StartedWith     json.RawMessage `bun:"started_with,type:json,nullzero" json:"-"` // for a retry of a resource's run
	Fired           time.Time       `bun:"fire_datetime" json:"fired_at"`
	Created         time.Time       `bun:"create_datetime,nullzero" json:"created_at"`
	Ended           time.Time       `bun:"end_datetime,nullzero" json:"ended_at,omitzero"`
}

// Tally counts a run's tasks by how they ended.
type Tally struct {
	Total     int `bun:"total" json:"total"`
	OK        int `bun:"ok" json:"ok"`
	Partial   int `bun:"partial" json:"partial"`
	Failed    int `bun:"failed" json:"failed"`
	Cancelled int `bun:"cancelled" json:"cancelled"`
}

// Open is the number of tasks that have not ended.
func (t Tally) Open() int { return t.Total - t.OK - t.Partial - t.Failed - t.Cancelled }

// Ended is the number of tasks that have ended.
func (t Tally) Ended() int { return t.Total - t.Open() }

// Verdict is the status that the run takes once no task is open.
func (r *Run) Verdict() RunStatus {
	switch {
	case r.Held:
		return RunHeld
	case r.Tasks.OK == r.Tasks.Total:
		return RunSucceeded
	case r.CancelRequested && r.Tasks.Cancelled > 0:
		return RunCancelled
	case r.Worked:
		return RunPartial
	case r.Tasks.Failed > 0:
		return RunFailed
	default:
		return RunCancelled
	}
}
