package flows

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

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
	order, _ := g.Order()
	for _, i := range order {
		for _, m := range g[i].Members {
			rows = append(rows, []any{"  " + g[i].Name, m.Resource, cli.Status(cmp.Or(m.Status, g[i].Status)), cmp.Or(m.RunID, g[i].Reason)})
		}
	}
	p.Line()
	p.Table("", rows)
}
