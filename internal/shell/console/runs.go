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
func (v *visit) filter() work.Filter {
	filter := work.Filter{Resource: v.form("resource"), Request: v.page()}
	if ago := timing.Duration(v.form("since")).Value(); ago > 0 {
		filter.Since = time.Now().Add(-ago)
	}
	return filter
}

func runsPage(v *visit) error {
	runs, err := v.listRuns(work.RunFilter{Filter: v.filter(), Status: models.RunStatus(v.form("status"))})
	if err != nil {
		return err
	}
	return v.show("runs", v.pages.say("Runs"), struct {
		list[listedRun]
		Statuses []models.RunStatus
	}{listOf(v, runs), models.RunStatuses()})
}

func runPage(v *visit) error {
	report, err := v.Work.Report(v.ctx, v.actor, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	tasks, err := v.Work.Tasks(v.ctx, v.actor, work.TaskFilter{RunID: report.ID, Filter: work.Filter{Request: paging.Request{Limit: 12}}})
	if err != nil {
		return err
	}
	var log []work.LogEntry
	if len(tasks) > 0 && tasks[0].Type == models.ScriptRun {
		if log, err = v.Work.Logs(v.ctx, v.actor, report.ID, paging.Request{}); err != nil {
			return err
		}
	}
	entering, leaving := v.sampleOf(report)
	return v.show("run", report.Resource, struct {
		Report            *work.Report
		Tasks             []models.Task
		Entering, Leaving []member
		Drawing           *drawing
		Log               []work.LogEntry
	}{report, tasks, entering, leaving, drawFlow(report.Groups), log})
}

func logsPage(v *visit) error {
	entries, err := v.Work.Logs(v.ctx, v.actor, v.r.PathValue("id"), v.page())
	if err != nil {
		return err
	}
	return v.show("logs", v.pages.say("Logs"), struct {
		list[work.LogEntry]
		RunID string
	}{listOf(v, entries), v.r.PathValue("id")})
}

// follow goes to a run that has just been started.
func (v *visit) follow(run *models.Run, err error) error {
	if err != nil {
		return err
	}
	return v.then("/runs/"+run.ID, nil)
}

func startRun(v *visit) error {
	return v.follow(v.Resources.Run(v.ctx, v.actor, v.form("resource"), resource.RunOptions{DryRun: v.form("dry") != ""}))
}

func steerRun(v *visit) error {
	switch id := v.r.PathValue("id"); v.r.PathValue("verb") {
	case "retry":
		return v.follow(v.Work.RetryRun(v.ctx, v.actor, id))
	case "approve":
		return v.follow(v.Audiences.Approve(v.ctx, v.actor, id))
	case "reject":
		return v.then("/runs/"+id, v.Audiences.Reject(v.ctx, v.actor, id))
	case "cancel":
		cancelled, err := v.Work.CancelRun(v.ctx, v.actor, id)
		return v.then("/runs/"+cancelled.ID, err)
	default:
		return errNoSuchVerb
	}
}
