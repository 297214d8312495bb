// Package flows runs groups of resources in order. The package flow does the work, and this folder reports and draws its runs.
package flows

import (
	"embed"
	"html/template"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
)

//go:embed templates phrases.json starters.yaml
var files embed.FS

// New returns the feature.
func New(core program.Core) program.Feature {
	flows := &flow.Service{Resources: core.Resources}
	return program.Feature{
		Kinds:     []resource.AnyKind{flow.Kind()},
		Handlers:  []worker.Handler{handlers.Handle(flow.Task, flows.Advance)},
		Reporters: []runs.Reporter{reporter(core.DB)},
		Pages: console.Section{Files: files, Functions: template.FuncMap{
			"runDrawing":      func(r *runs.Report) *drawing { return drawFlow(groupsOf(r)) },
			"resourceDrawing": pages{core.Runs}.drawingOf,
		}},
	}
}

type pages struct{ Runs *runs.Service }
