package audiences

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/cli"
	"github.com/sluice/sluice/models"
)

// movementReport is the section that audiences add to a run's report.
type movementReport struct {
	*audience.Movement
	// Selection is there once the run has selected.
	Selection *audience.Selection `json:"selection,omitempty"`
}

func reporter(db *bun.DB) runs.Reporter {
	return runs.Reporter{Section: reflect.TypeFor[movementReport](), Fill: func(ctx context.Context, r *runs.Report) error {
		if !strings.HasPrefix(r.Resource, "audience/") {
			return nil
		}
		var selections []*audience.Selection
		if err := db.NewSelect().Model(&selections).ExcludeColumn("snapshot").Where("run_id = ?", r.ID).Scan(ctx); err != nil {
			return fmt.Errorf("read the selection of the run %s: %w", r.ID, err)
		}
		m := &movementReport{Movement: audience.MovementOf(r.Run)}
		if r.Section = m; len(selections) > 0 {
			m.Selection = selections[0]
		}
		if m.Selection != nil && m.Selection.State != audience.Dry {
			r.Decision = string(m.Selection.State)
		}
		return nil
	}}
}

func (m *movementReport) Advice(*runs.Report) []string { return nil }

func (m *movementReport) NoticeLines(r *runs.Report) []string {
	if m.Selection == nil || r.Status != models.RunHeld {
		return nil
	}
	return []string{m.Selection.HoldReason, fmt.Sprintf("`sluice approve %s`, or `sluice reject %[1]s`", r.ID)}
}

func (m *movementReport) Draw(p *cli.Page, r *runs.Report) {
	m.drawMovement(p, r)
	p.RunParams(r)
	p.RunTasks(r)
}

func (m *movementReport) drawMovement(p *cli.Page, r *runs.Report) {
	if _, selected := r.Counters["selected"]; !selected {
		return
	}
	selection := cmp.Or(m.Selection, &audience.Selection{State: audience.Applied}) // an approval's is with the run that was held
	if selection.State == audience.Applied && r.Status != models.RunHeld {
		p.Field("members", fmt.Sprintf("%s, %s, %s", cli.Count(m.Selected, "selected"), cli.Count(m.Entered, "entered"), cli.Count(m.Left, "left")))
		p.Field("steps", cli.JoinAmounts(cli.Count(m.Delivered, "delivered"), cli.Count(m.Failed, "failed")))
		return
	}
	p.Field("members", fmt.Sprintf("%s, %s, %s", cli.Count(m.Selected, "selected"), cli.Count(m.Entered, "would enter"), cli.Count(m.Left, "would leave")))
	p.Field("entering", cli.Truncate(cli.JoinWords(selection.Sample.Entered), 200))
	p.Field("leaving", cli.Truncate(cli.JoinWords(selection.Sample.Left), 200))
	switch {
	case selection.State == audience.Held:
		p.Field("held", selection.HoldReason)
		p.Field("next", fmt.Sprintf("sluice approve %s, or sluice reject %[1]s", r.ID))
	case selection.State == audience.Applied:
		p.Field("held", selection.HoldReason+"; since approved, and applied by a later run")
	case selection.State != audience.Dry:
		p.Field("held", fmt.Sprintf("%s; since %s", selection.HoldReason, selection.State))
	case selection.HoldReason != "":
		p.Field("held", "a real run would be held: "+selection.HoldReason)
	}
}
