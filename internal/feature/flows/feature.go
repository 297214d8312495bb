// Package flows runs groups of resources in order. The package flow does the work, and this folder reports and draws its runs.
package flows

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"html/template"
	"reflect"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/handlers"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/models"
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

// groupsReport is the section of a flow's run.
type groupsReport struct {
	Groups flow.Graph `json:"groups,omitempty"`
}

func reporter(db *bun.DB) runs.Reporter {
	return runs.Reporter{Section: reflect.TypeFor[groupsReport](), Fill: func(ctx context.Context, r *runs.Report) error {
		if !strings.HasPrefix(r.Resource, "flow/") {
			return nil
		}
		groups, err := flow.LoadGraph(ctx, db, r.Run)
		if groups != nil {
			r.Section = &groupsReport{groups}
		}
		return err
	}}
}

// groupsOf returns the groups of a flow's run, and nil for any other run.
func groupsOf(r *runs.Report) flow.Graph {
	return cmp.Or(runs.SectionOf[groupsReport](r), &groupsReport{}).Groups
}

func (s *groupsReport) Advice(r *runs.Report) []string {
	if r.Status != models.RunFailed {
		return nil
	}
	return []string{fmt.Sprintf("`sluice runs retry %s` goes on from what failed.", r.ID)}
}

func (s *groupsReport) Draw(p *cli.Page, r *runs.Report) {
	p.RunParams(r)
	g := s.Groups
	var rows [][]any
	for _, i := range g.Order() {
		for _, m := range g[i].Members {
			rows = append(rows, []any{"  " + g[i].Name, m.Resource, cli.Status(cmp.Or(m.Status, g[i].Status)), cmp.Or(m.RunID, g[i].Reason)})
		}
	}
	p.Line()
	p.Table("", rows)
}
