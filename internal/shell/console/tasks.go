package console

import (
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/models"
)

func tasksPage(v *visit) error {
	tasks, err := v.Work.Tasks(v.ctx, v.actor,
		work.TaskFilter{Filter: v.filter(), Type: v.form("type"), Status: models.Status(v.form("status")), RunID: v.form("run_id")})
	if err != nil {
		return err
	}
	return v.show("tasks", v.pages.say("Tasks"), struct {
		list[models.Task]
		Statuses []models.Status
		Types    []string
	}{listOf(v, tasks), models.Statuses(), v.Engine.Types()})
}

func taskPage(v *visit) error {
	task, err := v.Work.Task(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.show("task", task.Type, task)
}

func steerTask(v *visit) error {
	switch id := v.r.PathValue("id"); v.r.PathValue("verb") {
	case "retry":
		task, err := v.Work.RetryTask(v.ctx, v.actor, id)
		if err != nil {
			return err
		}
		return v.then("/tasks/"+task.ID, nil)
	case "cancel":
		cancelled, err := v.Work.CancelTask(v.ctx, v.actor, id)
		return v.then("/tasks/"+cancelled.ID, err)
	default:
		return errNoSuchVerb
	}
}
