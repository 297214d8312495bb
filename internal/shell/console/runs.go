package console

import (
	"time"

	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// filter reads what the lists of runs and of tasks share.
func (v *Visit) filter() work.Filter {
	filter := work.Filter{Resource: v.Form("resource"), Request: v.Paging()}
	if ago := timing.Duration(v.Form("since")).Value(); ago > 0 {
		filter.Since = time.Now().Add(-ago)
	}
	return filter
}

func runsPage(v *Visit) error {
	runs, err := v.listRuns(work.RunFilter{Filter: v.filter(), Status: models.RunStatus(v.Form("status"))})
	if err != nil {
		return err
	}
	return v.Show("runs", v.Say("Runs"), struct {
		List[ListedRun]
		Statuses []models.RunStatus
	}{ListOf(v, runs), models.RunStatuses()})
}

func runPage(v *Visit) error {
	report, err := v.Work.Report(v.Ctx, v.Actor, v.Request.PathValue("id"))
	if err != nil {
		return err
	}
	tasks, err := v.Work.Tasks(v.Ctx, v.Actor, work.TaskFilter{RunID: report.ID, Filter: work.Filter{Request: paging.Request{Limit: 12}}})
	if err != nil {
		return err
	}
	return v.Show("run", report.Resource, struct {
		Report *work.Report
		Tasks  []models.Task
	}{report, tasks})
}

func logsPage(v *Visit) error {
	entries, err := v.Work.Logs(v.Ctx, v.Actor, v.Request.PathValue("id"), v.Paging())
	if err != nil {
		return err
	}
	return v.Show("logs", v.Say("Logs"), struct {
		List[work.LogEntry]
		RunID string
	}{ListOf(v, entries), v.Request.PathValue("id")})
}

// FollowRun goes to a run that has just been started.
func (v *Visit) FollowRun(run *models.Run, err error) error {
	if err != nil {
		return err
	}
	return v.RedirectUnless("/runs/"+run.ID, nil)
}

func startRun(v *Visit) error {
	return v.FollowRun(v.Resources.Run(v.Ctx, v.Actor, v.Form("resource"), resource.RunOptions{DryRun: v.Form("dry") != ""}))
}

func steerRun(v *Visit) error {
	switch id := v.Request.PathValue("id"); v.Request.PathValue("verb") {
	case "retry":
		return v.FollowRun(v.Work.RetryRun(v.Ctx, v.Actor, id))
	case "cancel":
		cancelled, err := v.Work.CancelRun(v.Ctx, v.Actor, id)
		return v.RedirectUnless("/runs/"+cancelled.ID, err)
	default:
		return ErrNoSuchVerb
	}
}
