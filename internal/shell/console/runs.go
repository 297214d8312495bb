package console

import (
	"slices"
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

// RedirectToRun returns err if there is one, and otherwise redirects to the run's page.
func (v *Visit) RedirectToRun(run *models.Run, err error) error {
	if err != nil {
		return err
	}
	return v.RedirectOrFail("/runs/"+run.ID, nil)
}

func startRun(v *Visit) error {
	return v.RedirectToRun(v.Resources.Run(v.Context, v.Actor, v.Form("resource"), resource.RunOptions{DryRun: v.Form("dry") != ""}))
}

func runAction(v *Visit) error {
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

// maxDryRunsSkipped is how many of a resource's newest runs are searched for one that was not dry.
const maxDryRunsSkipped = 20

// ListedRun is a run in a list.
type ListedRun struct {
	models.Run
	// Standing is its status or, once a held run no longer waits, what became of it.
	Standing string
}

func (v *Visit) listRun(run models.Run) (ListedRun, error) {
	listed := ListedRun{run, string(run.Status)}
	if run.Status != models.RunHeld {
		return listed, nil
	}
	report, err := v.Runs.Report(v.Context, v.Actor, run.ID)
	if err == nil && report.Decision != "" {
		listed.Standing = report.Decision
	}
	return listed, err
}

func (v *Visit) listRuns(filter runs.RunFilter) ([]ListedRun, error) {
	found, err := v.Runs.List(v.Context, v.Actor, filter)
	listed := make([]ListedRun, len(found))
	for i := 0; err == nil && i < len(found); i++ {
		listed[i], err = v.listRun(found[i])
	}
	return listed, err
}

func newestOf(r *models.Resource, most int) runs.RunFilter {
	return runs.RunFilter{Filter: runs.Filter{Resource: r.Ref(), Request: paging.Request{Limit: most}}}
}

// RecentRuns returns a resource's five newest runs.
func (v *Visit) RecentRuns(r *models.Resource) ([]ListedRun, error) {
	return v.listRuns(newestOf(r, 5))
}

// lastRun returns a resource's newest run, or nil. It prefers a real run to a newer dry one, which says nothing about the resource's
// state.
func (v *Visit) lastRun(r *models.Resource) (*ListedRun, error) {
	found, err := v.Runs.List(v.Context, v.Actor, newestOf(r, maxDryRunsSkipped))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	last, err := v.listRun(found[max(0, slices.IndexFunc(found, func(run models.Run) bool { return !run.DryRun }))])
	return &last, err
}
