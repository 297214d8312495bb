package console

import (
	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

func pipelinesPage(v *visit) error {
	all, err := v.Pipelines.List(v.ctx, v.actor, v.page())
	return showList(v, "pipelines", "Pipelines", all, err)
}

func pipelinePage(v *visit) (err error) {
	var page struct {
		pipeline.Status
		// Report is that of the last run.
		Report *work.Report
	}
	if page.Status, err = v.Pipelines.Show(v.ctx, v.actor, v.r.PathValue("name")); err == nil && page.LastRun != nil {
		page.Report, err = v.Work.Report(v.ctx, v.actor, page.LastRun.ID)
	}
	if fault.KindOf(err) == fault.NotFound { // the runs of one that is in the recycle bin still link here
		if h, missing := v.Resources.History(v.ctx, v.actor, "pipeline/"+v.r.PathValue("name")); missing == nil {
			return v.then("/resources/"+refPath(h.Resource.Ref()), nil)
		}
	}
	if err != nil {
		return err
	}
	return v.show("pipeline", page.Name, page)
}

func pipelineRejectedPage(v *visit) error {
	name := v.r.PathValue("name")
	rows, err := v.Pipelines.Rejected(v.ctx, v.actor, name, v.page())
	if err != nil {
		return err
	}
	return v.show("pipeline-rejected", v.pages.say("Rejected rows"), struct {
		list[pipeline.Rejected]
		Name string
	}{listOf(v, rows), name})
}

func steerPipeline(v *visit) error {
	switch name := v.r.PathValue("name"); v.r.PathValue("verb") {
	case "resync":
		return v.follow(v.Pipelines.StartResync(v.ctx, v.actor, name, v.r.Form["table"]))
	case "replay":
		return v.follow(v.Pipelines.StartReplay(v.ctx, v.actor, name))
	default:
		return errNoSuchVerb
	}
}
