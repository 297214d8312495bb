package work

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/models"
)

const maxProblems = 100

// Report is a run, and what in it needs a look.
type Report struct {
	*models.Run
	// Books are there for a run that reads files.
	*models.Books
	// IgnoredHeaders are the first hundred headers of its files that name no column, once it has ended.
	IgnoredHeaders []string `json:"ignored_headers,omitempty"`
	// Warnings are those of the first hundred files that were read with one, once it has ended.
	Warnings []FileWarning `json:"warnings,omitempty"`
	// Movement is there for the run of an audience, and Selection once it has selected.
	*models.Movement
	Selection *models.Selection `json:"selection,omitempty"`
	// Groups are there for the run of a flow.
	Groups flow.Graph `json:"groups,omitempty"`
	// Problems are the first hundred tasks that failed, are partial, or wait for a retry.
	Problems []Problem `json:"problems"`
}

// FileWarning says what a file holds that was not read, or that may not have been meant to be.
type FileWarning struct {
	File    string `bun:"file" json:"file"`
	Warning string `bun:"warning" json:"warning"`
}

// Problem is a task that needs a look.
type Problem struct {
	TaskID  string        `bun:"id" json:"task_id"`
	Type    string        `bun:"type" json:"type"`
	Status  models.Status `bun:"status" json:"status"`
	Summary string        `bun:"summary" json:"summary,omitempty"`
	Error   string        `bun:"error_reason" json:"error"`
}

// Started returns the report of a run that the actor has just started. It cannot fail, since its caller would then start the
// run again: a report that cannot be read has only the run.
func (s *Service) Started(ctx context.Context, actor access.Actor, run *models.Run) *Report {
	report, err := s.Report(ctx, actor, run.ID)
	if err != nil {
		s.Engine.Log.WarnContext(ctx, "cannot read the report of a new run", "run", run.ID, "error", err)
		return &Report{Run: run, Problems: []Problem{}}
	}
	return report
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
	if report.Books != nil && run.Status.Ended() {
		if err := s.reportUnread(ctx, report); err != nil {
			return nil, err
		}
	}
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
		select id, type, status, summary, error_reason from sluice.task where run_id = ? and status in ('ERROR', 'FINISHED_BUT_ERROR')
		order by outcome = 'partial', summary, id limit ?`, run.ID, maxProblems).Scan(ctx, &report.Problems)
	return report, err
}

// reportUnread adds what the run's downloads found in their files and did not read.
func (s *Service) reportUnread(ctx context.Context, report *Report) error {
	const downloads = ` from sluice.task join sluice.task_data_download download on download.id = task.data_id`
	err := s.Engine.DB.NewRaw(`select header`+downloads+`, unnest(ignored_headers) with ordinality as ignored (header, place)
		where run_id = ? group by header order by min(place), header limit ?`, report.Run.ID, maxProblems).Scan(ctx, &report.IgnoredHeaders)
	if err != nil {
		return err
	}
	return s.Engine.DB.NewRaw(`select summary as file, warning`+downloads+`
		where run_id = ? and warning is not null order by summary limit ?`, report.Run.ID, maxProblems).Scan(ctx, &report.Warnings)
}
