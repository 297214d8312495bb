package pipelines

import (
	"embed"
	"html/template"
	"net/url"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/console"
)

//go:embed templates phrases.json starters.yaml
var files embed.FS

type pages struct {
	Pipelines *pipeline.Service
	Runs      *runs.Service
	Resources *resource.Store
}

func (p pages) section() console.Section {
	return console.Section{
		Files: files,
		Routes: []console.Route{
			console.Get("/pipelines", access.Viewer, p.pipelinesPage),
			console.Get("/pipelines/{name}", access.Viewer, p.pipelinePage),
			console.Get("/pipelines/{name}/rejected", access.Viewer, p.pipelineRejectedPage),
			console.Post("/pipelines/{name}/{verb}", access.Operator, console.SmallFormBytes, p.steerPipeline),
		},
		Menu: []console.MenuEntry{{Group: console.DataMenu, Order: 40, Path: "/pipelines", Title: "Pipelines"}},
		Functions: template.FuncMap{
			"waitingPipelines": func(v *console.Visit, runID string) ([]string, error) {
				return p.Pipelines.Waiting(v.Context, v.Actor, runID)
			},
		},
		Tones:    map[string]string{"copying": "busy", "copied": "good", "following": "good", "stopped": "bad"},
		Links:    map[string]func(string) string{"pipeline": pageOf},
		Findings: findings,
	}
}

func pageOf(name string) string { return "/pipelines/" + url.PathEscape(name) }

func (p pages) pipelinesPage(v *console.Visit) error {
	all, err := p.Pipelines.List(v.Context, v.Actor, v.Paging())
	return console.ShowList(v, "pipelines", "Pipelines", all, err)
}

func (p pages) pipelinePage(v *console.Visit) (err error) {
	var page struct {
		pipeline.Status
		// Report is that of the last run.
		Report *runs.Report
	}
	if page.Status, err = p.Pipelines.Show(v.Context, v.Actor, v.Request.PathValue("name")); err == nil && page.LastRun != nil {
		page.Report, err = p.Runs.Report(v.Context, v.Actor, page.LastRun.ID)
	}
	if fault.KindOf(err) == fault.NotFound { // the runs of one that is in the recycle bin still link here
		if h, missing := p.Resources.History(v.Context, v.Actor, "pipeline/"+v.Request.PathValue("name")); missing == nil {
			return v.RedirectOrFail("/resources/"+console.RefPath(h.Resource.Ref()), nil)
		}
	}
	if err != nil {
		return err
	}
	return v.Show("pipeline", page.Name, page)
}

func (p pages) pipelineRejectedPage(v *console.Visit) error {
	name := v.Request.PathValue("name")
	rows, err := p.Pipelines.Rejected(v.Context, v.Actor, name, v.Paging())
	if err != nil {
		return err
	}
	return v.Show("pipeline-rejected", v.Say("Rejected rows"), struct {
		console.List[pipeline.Rejected]
		Name string
	}{console.ListOf(v, rows), name})
}

func (p pages) steerPipeline(v *console.Visit) error {
	switch name := v.Request.PathValue("name"); v.Request.PathValue("verb") {
	case "resync":
		return v.RedirectToRun(p.Pipelines.StartResync(v.Context, v.Actor, name, v.Request.Form["table"]))
	case "replay":
		return v.RedirectToRun(p.Pipelines.StartReplay(v.Context, v.Actor, name))
	default:
		return console.ErrNoSuchVerb
	}
}
