package plan

import (
	"encoding/json"

	"github.com/uptrace/bun"
)

// TaskPlan mirrors a Plan resource, and shares its id.
type TaskPlan struct {
	bun.BaseModel `bun:"table:sluice.task_plan"`

	ID     string          `bun:"id,pk"`
	Type   int             `bun:"type"`
	Enable bool            `bun:"enable"`
	Config json.RawMessage `bun:"config,type:jsonb"`
	Cron   string          `bun:"cron,nullzero"`
}

// DataPlan names the repository of a TaskPlan. That of a catalogue is in task_data_source_plan, which has the same columns.
type DataPlan struct {
	bun.BaseModel `bun:"table:sluice.task_data_plan"`

	ID       string `bun:"id,pk"`
	PlanID   string `bun:"plan_id"`
	Username string `bun:"username"`
	RepoName string `bun:"repo_name"`
	RepoType string `bun:"repo_type"`
}
