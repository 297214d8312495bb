package console

import (
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/models"
)

func tasksPage(v *Visit) error {
	tasks, err := v.Work.Tasks(v.Ctx, v.Actor,
		work.TaskFilter{Filter: v.filter(), Type: v.Form("type"), Status: models.Status(v.Form("status")), RunID: v.Form("run_id")})
	if err != nil {
		return err
	}
	return v.Show("tasks", v.Say("Tasks"), struct {
		List[models.Task]
		Statuses []models.Status
		Types    []string
	}{ListOf(v, tasks), models.Statuses(), v.Work.Engine.Types()})
}

func taskPage(v *Visit) error {
	task, err := v.Work.Task(v.Ctx, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	return v.Show("task", task.Type, task)
}

func steerTask(v *Visit) error {
	switch id := v.Request.PathValue("id"); v.Request.PathValue("verb") {
	case "retry":
		task, err := v.Work.RetryTask(v.Ctx, v.Actor, id)
		if err != nil {
			return err
		}
		return v.RedirectUnless("/tasks/"+task.ID, nil)
	case "cancel":
		cancelled, err := v.Work.CancelTask(v.Ctx, v.Actor, id)
		return v.RedirectUnless("/tasks/"+cancelled.ID, err)
	default:
		return ErrNoSuchVerb
	}
}
