package console

import (
	"slices"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/paging"
	"github.com/sluice/sluice/models"
)

// dryRunsSkipped is how many of a resource's newest runs are searched for one that was not dry.
const dryRunsSkipped = 20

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

func (v *Visit) RecentRuns(r *models.Resource) ([]ListedRun, error) {
	return v.listRuns(newestOf(r, 5))
}

// lastRun prefers a real run to a newer dry one, which says nothing of how the resource stands. It is nil if there is no run.
func (v *Visit) lastRun(r *models.Resource) (*ListedRun, error) {
	found, err := v.Runs.List(v.Context, v.Actor, newestOf(r, dryRunsSkipped))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	last, err := v.listRun(found[max(0, slices.IndexFunc(found, func(run models.Run) bool { return !run.DryRun }))])
	return &last, err
}
