package console

import (
	"slices"

	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// dryRunsSkipped is how many of a resource's newest runs are searched for one that was not dry.
const dryRunsSkipped = 20

// listedRun is a run in a list.
type listedRun struct {
	models.Run
	// Standing is its status or, once a held run no longer waits, what became of it.
	Standing string
}

func (v *visit) listRun(run models.Run) (listedRun, error) {
	listed := listedRun{run, string(run.Status)}
	if run.Status != models.RunHeld {
		return listed, nil
	}
	report, err := v.Work.Report(v.ctx, v.actor, run.ID)
	if err == nil && report.Selection != nil && report.Selection.State != models.Dry {
		listed.Standing = string(report.Selection.State)
	}
	return listed, err
}

func (v *visit) listRuns(filter work.RunFilter) ([]listedRun, error) {
	runs, err := v.Work.Runs(v.ctx, v.actor, filter)
	listed := make([]listedRun, len(runs))
	for i := 0; err == nil && i < len(runs); i++ {
		listed[i], err = v.listRun(runs[i])
	}
	return listed, err
}

func newestOf(r *models.Resource, most int) work.RunFilter {
	return work.RunFilter{Filter: work.Filter{Resource: r.Ref(), Request: paging.Request{Limit: most}}}
}

func (v *visit) recentRuns(r *models.Resource) ([]listedRun, error) {
	return v.listRuns(newestOf(r, 5))
}

// lastRun prefers a real run to a newer dry one, which says nothing of how the resource stands. It is nil if there is no run.
func (v *visit) lastRun(r *models.Resource) (*listedRun, error) {
	runs, err := v.Work.Runs(v.ctx, v.actor, newestOf(r, dryRunsSkipped))
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	last, err := v.listRun(runs[max(0, slices.IndexFunc(runs, func(run models.Run) bool { return !run.DryRun }))])
	return &last, err
}
