package console

import (
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/models"
)

func tasksPage(v *Visit) error {
	tasks, err := v.Runs.Tasks(v.Context, v.Actor,
		runs.TaskFilter{Filter: v.filter(), Type: v.Form("type"), Status: models.Status(v.Form("status")), RunID: v.Form("run_id")})
	if err != nil {
		return err
	}
	return v.Show("tasks", v.Say("Tasks"), struct {
		List[models.Task]
		Statuses []models.Status
		Types    []string
	}{ListOf(v, tasks), models.Statuses(), v.Runs.Engine.Types()})
}

func taskPage(v *Visit) error {
	task, err := v.Runs.Task(v.Context, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	return v.Show("task", task.Type, task)
}

func taskAction(v *Visit) error {
	switch id := v.Request.PathValue("id"); v.Request.PathValue("verb") {
	case "retry":
		task, err := v.Runs.RetryTask(v.Context, v.Actor, id)
		if err != nil {
			return err
		}
		return v.RedirectOrFail("/tasks/"+task.ID, nil)
	case "cancel":
		cancelled, err := v.Runs.CancelTask(v.Context, v.Actor, id)
		return v.RedirectOrFail("/tasks/"+cancelled.ID, err)
	default:
		return ErrNoSuchVerb
	}
}

func queueAction(v *Visit) (err error) {
	switch v.Request.PathValue("verb") {
	case "pause":
		_, err = v.Runs.PauseQueue(v.Context, v.Actor, v.Form("queue"))
	case "resume":
		_, err = v.Runs.ResumeQueue(v.Context, v.Actor, v.Form("queue"))
	default:
		err = ErrNoSuchVerb
	}
	return v.RedirectOrFail("/", err)
}
