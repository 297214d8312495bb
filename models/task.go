package models

import (
	"encoding/json"
	"time"

	"github.com/uptrace/bun"
)

// Counters are what a task or a run counted, by name.
type Counters map[string]int64

// Task is one unit of work. The row is the record; a message in Redis only says that it is there.
type Task struct {
	bun.BaseModel `bun:"table:sluice.task,alias:task" json:"-"`

	ID        string          `bun:"id,pk" json:"id"`
	Type      string          `bun:"type" json:"type"`
	Status    Status          `bun:"status" json:"status"`
	Outcome   Outcome         `bun:"outcome,nullzero" json:"outcome,omitempty"`
	Error     string          `bun:"error_reason,nullzero" json:"error,omitempty"`
	Summary   string          `bun:"summary,nullzero" json:"summary,omitempty"`
	Resource  string          `bun:"resource,nullzero" json:"resource,omitempty"`
	RunID     string          `bun:"run_id,nullzero" json:"run_id,omitempty"`
	ParentID  string          `bun:"parent_id,nullzero" json:"parent_id,omitempty"`
	CauseID   string          `bun:"cause_id,nullzero" json:"cause_id,omitempty"`
	RetriedAs string          `bun:"retried_as,nullzero" json:"retried_as,omitempty"`
	PlanID    string          `bun:"plan_id,nullzero" json:"-"`
	DataID    string          `bun:"data_id,nullzero" json:"-"`
	Args      json.RawMessage `bun:"args,type:json" json:"args,omitempty"`
	Counters  Counters        `bun:"counters,type:jsonb,nullzero" json:"counters"`

	Queue        string `bun:"queue" json:"queue"`
	Priority     int    `bun:"priority" json:"priority"`
	UniqueKey    string `bun:"unique_key,nullzero" json:"unique_key,omitempty"`
	MaxRetries   int    `bun:"max_retries" json:"max_retries"`
	RetryDelayMS int64  `bun:"retry_delay_ms" json:"-"`
	TimeoutMS    int64  `bun:"timeout_ms" json:"timeout_ms"`
	LogLevel     int    `bun:"log_level" json:"-"`
	Window       string `bun:"time_window,nullzero" json:"window,omitempty"`

	Attempts        int             `bun:"attempts" json:"attempts"`
	RetryCount      int             `bun:"retry_count" json:"retry_count"`
	Interruptions   int             `bun:"interruptions" json:"interruptions"`
	CostMS          int             `bun:"cost_time,nullzero" json:"cost_ms"`
	CancelRequested bool            `bun:"cancel_requested" json:"cancel_requested"`
	Checkpoint      json.RawMessage `bun:"checkpoint,type:json,nullzero" json:"checkpoint,omitempty"`
	Token           string          `bun:"token,nullzero" json:"-"`
	Dispatch        int             `bun:"dispatch" json:"-"`
	ParkedFor       string          `bun:"parked_for,nullzero" json:"-"`
	ParkedOrder     int64           `bun:"parked_order,nullzero" json:"-"`

	Dispatched time.Time `bun:"dispatch_datetime,nullzero" json:"-"`
	Due        time.Time `bun:"due_datetime,nullzero" json:"due_at,omitzero"`
	Created    time.Time `bun:"create_datetime,nullzero" json:"created_at"`
	Updated    time.Time `bun:"update_datetime,nullzero" json:"updated_at"`
}

// Attempt is one worker's try at a task. Its id is the token that lets it commit.
type Attempt struct {
	bun.BaseModel `bun:"table:sluice.task_attempt,alias:attempt" json:"-"`

	ID      string    `bun:"id,pk" json:"-"`
	TaskID  string    `bun:"task_id" json:"task_id"`
	Number  int       `bun:"number" json:"number"`
	Worker  string    `bun:"worker" json:"worker"`
	Started time.Time `bun:"start_datetime" json:"started_at"`
	Lease   time.Time `bun:"lease_datetime" json:"-"`
	Ended   time.Time `bun:"end_datetime,nullzero" json:"ended_at,omitzero"`
	Result  Result    `bun:"result,nullzero" json:"result,omitempty"`
	Error   string    `bun:"error,nullzero" json:"error,omitempty"`
	Log     string    `bun:"log,nullzero" json:"log,omitempty"`
}

// ProcessRole is what a process does for the engine.
type ProcessRole string

// The roles of a process.
const (
	WorkerRole    ProcessRole = "worker"
	SchedulerRole ProcessRole = "scheduler"
)

// Process is a worker or a scheduler. It is alive while its lease lasts.
type Process struct {
	bun.BaseModel `bun:"table:sluice.process,alias:process" json:"-"`

	ID      string      `bun:"id,pk" json:"id"`
	Role    ProcessRole `bun:"role" json:"role"`
	Queues  []string    `bun:"queues,array" json:"queues,omitempty"`
	Started time.Time   `bun:"start_datetime" json:"started_at"`
	Lease   time.Time   `bun:"lease_datetime" json:"-"`
}
