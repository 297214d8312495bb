package console

import (
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// filter reads what the lists of runs and of tasks share.
func (v *Visit) filter() runs.Filter {
	filter := runs.Filter{Resource: v.Form("resource"), Request: v.Paging()}
	if ago := timing.Duration(v.Form("since")).Value(); ago > 0 {
		filter.Since = time.Now().Add(-ago)
	}
	return filter
}

func runsPage(v *Visit) error {
	found, err := v.listRuns(runs.RunFilter{Filter: v.filter(), Status: models.RunStatus(v.Form("status"))})
	if err != nil {
		return err
	}
	return v.Show("runs", v.Say("Runs"), struct {
		List[ListedRun]
		Statuses []models.RunStatus
	}{ListOf(v, found), models.RunStatuses()})
}

func runPage(v *Visit) error {
	report, err := v.Runs.Report(v.Context, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	tasks, err := v.Runs.Tasks(v.Context, v.Actor, runs.TaskFilter{RunID: report.ID, Filter: runs.Filter{Request: paging.Request{Limit: 12}}})
	if err != nil {
		return err
	}
	return v.Show("run", report.Resource, struct {
		Report *runs.Report
		Tasks  []models.Task
	}{report, tasks})
}

func logsPage(v *Visit) error {
	entries, err := v.Runs.Logs(v.Context, v.Actor, v.Request.PathValue("id"), v.Paging())
	if err != nil {
		return err
	}
	return v.Show("logs", v.Say("Logs"), struct {
		List[runs.LogEntry]
		RunID string
	}{ListOf(v, entries), v.Request.PathValue("id")})
}

// RedirectToRun goes to a run that has just been started.
func (v *Visit) RedirectToRun(run *models.Run, err error) error {
	if err != nil {
		return err
	}
	return v.RedirectOrFail("/runs/"+run.ID, nil)
}

func startRun(v *Visit) error {
	return v.RedirectToRun(v.Resources.Run(v.Context, v.Actor, v.Form("resource"), resource.RunOptions{DryRun: v.Form("dry") != ""}))
}

func steerRun(v *Visit) error {
	switch id := v.Request.PathValue("id"); v.Request.PathValue("verb") {
	case "retry":
		return v.RedirectToRun(v.Runs.RetryRun(v.Context, v.Actor, id))
	case "cancel":
		cancelled, err := v.Runs.CancelRun(v.Context, v.Actor, id)
		return v.RedirectOrFail("/runs/"+cancelled.ID, err)
	default:
		return ErrNoSuchVerb
	}
}
