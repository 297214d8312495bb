package work

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/models"
)

const maxProblems = 100

// Report is a run, and what in it needs a look.
type Report struct {
	*models.Run
	// Books are there for a run that reads files.
	*models.Books
	// Movement is there for the run of an audience, and Selection once it has selected.
	*models.Movement
	Selection *models.Selection `json:"selection,omitempty"`
	// Groups are there for the run of a flow.
	Groups flow.Graph `json:"groups,omitempty"`
	// Problems are the first hundred tasks that failed, are partial, or wait for a retry.
	Problems []Problem `json:"problems"`
}

// Problem is a task that needs a look.
type Problem struct {
	TaskID  string        `bun:"id" json:"task_id"`
	Type    string        `bun:"type" json:"type"`
	Status  models.Status `bun:"status" json:"status"`
	Summary string        `bun:"summary" json:"summary,omitempty"`
	Error   string        `bun:"error_reason" json:"error"`
}

// Report returns the report of a run, as it stands.
func (s *Service) Report(ctx context.Context, actor access.Actor, runID string) (*Report, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	run, err := findRun(ctx, s.Engine.DB, runID)
	if err != nil {
		return nil, err
	}
	report := &Report{Run: run, Books: models.BooksOf(run.Counters), Problems: []Problem{}}
	if strings.HasPrefix(run.Resource, "audience/") {
		report.Movement = models.MovementOf(run)
		var selections []*models.Selection
		if err := s.Engine.DB.NewSelect().Model(&selections).ExcludeColumn("snapshot").Where("run_id = ?", run.ID).Scan(ctx); err != nil {
			return nil, err
		}
		if len(selections) > 0 {
			report.Selection = selections[0]
		}
	}
	if strings.HasPrefix(run.Resource, "flow/") {
		if report.Groups, err = flow.GraphIn(ctx, s.Engine.DB, run); err != nil {
			return nil, err
		}
	}
	err = s.Engine.DB.NewRaw(`
		select id, type, status, summary, error_reason from task where run_id = ? and status in ('ERROR', 'FINISHED_BUT_ERROR')
		order by outcome = 'partial', summary, id limit ?`, run.ID, maxProblems).Scan(ctx, &report.Problems)
	return report, err
}
