package plan

import (
	"context"
	"encoding/json"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/feature/tables/source"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker/engine"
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

// writeMirror copies a plan to task_plan, and to task_data_plan or task_data_source_plan, for users who query those tables.
func writeMirror(ctx context.Context, tx *engine.Tx, plan *models.Resource, spec *Spec) error {
	origin, err := spec.origin()
	if err != nil {
		return err
	}
	row, table, other := &TaskPlan{ID: plan.ID, Enable: !spec.Disabled, Config: plan.Spec}, "sluice.task_data_plan", "sluice.task_data_source_plan"
	if spec.Catalog != "" {
		row.Type, table, other = 1, other, table
	}
	if _, err := tx.ExecContext(ctx, `delete from ? where id = ?`, bun.Ident(other), plan.ID); err != nil {
		return err
	}
	if spec.Schedule != nil {
		row.Cron = string(spec.Schedule.Cron)
	}
	_, err = tx.NewInsert().Model(row).On("conflict (id) do update").
		Set("type = excluded.type, enable = excluded.enable, config = excluded.config, cron = excluded.cron, update_datetime = now()").Exec(ctx)
	if err != nil {
		return err
	}
	host, user, repo := origin.Parts()
	repoType := "GIT"
	if !source.IsRemote(spec.Source) {
		repoType = "FOLDER"
	} else if host == "github.com" {
		repoType = "GITHUB"
	}
	_, err = tx.NewInsert().Model(&DataPlan{ID: plan.ID, PlanID: plan.ID, Username: user, RepoName: repo, RepoType: repoType}).
		ModelTableExpr("?", bun.Ident(table)).On("conflict (id) do update").
		Set("username = excluded.username, repo_name = excluded.repo_name, repo_type = excluded.repo_type, update_datetime = now()").
		Exec(ctx)
	return err
}

func disableMirror(ctx context.Context, tx *engine.Tx, plan *models.Resource) error {
	_, err := tx.ExecContext(ctx, `update sluice.task_plan set enable = false, update_datetime = now() where id = ?`, plan.ID)
	return err
}
