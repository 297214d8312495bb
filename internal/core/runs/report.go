package runs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/models"
)

const maxProblems = 100

// Report is a run, and what in it needs a look.
type Report struct {
	*models.Run
	// Section is what the run's feature adds, or nil. In JSON its fields stand beside the run's.
	Section Section `json:"-"`
	// Decision is what has become of a run that was held: Undecided, or a word of its feature's such as approved.
	Decision string `json:"-"`
	// Problems are the first hundred tasks that failed, are partial, or wait for a retry.
	Problems []Problem `json:"problems"`
}

// Undecided is the Decision of a run that still waits for approval.
const Undecided = "held"

// Section is a pointer to a struct that a feature adds to the reports of its runs. It implements cli.RunSection to be printed, and
// notice.RunSection to be part of a notice.
type Section any

// Reporter adds a feature's section to reports.
type Reporter struct {
	// Section is the struct's type, for the API's description.
	Section reflect.Type
	// Fill sets the Section of a report, if the run is one of its feature's.
	Fill func(context.Context, *Report) error
}

// SectionOf returns a report's section if that is an S, and otherwise nil.
func SectionOf[S any](r *Report) *S {
	section, _ := r.Section.(*S)
	return section
}

// SectionTypes lists the types that a report's section may point to.
func (s *Service) SectionTypes() (types []reflect.Type) {
	for _, reporter := range s.Reporters {
		types = append(types, reporter.Section)
	}
	return types
}

// MarshalJSON writes the run, its section and its problems as one object.
func (r Report) MarshalJSON() ([]byte, error) {
	problems := struct {
		Problems []Problem `json:"problems"`
	}{r.Problems}
	var fields [][]byte
	for _, part := range []any{r.Run, r.Section, problems} {
		var object bytes.Buffer
		encoder := json.NewEncoder(&object)
		encoder.SetEscapeHTML(false) // the caller's encoder decides that
		if err := encoder.Encode(part); err != nil {
			return nil, err
		}
		if inner, isObject := bytes.CutPrefix(object.Bytes(), []byte("{")); isObject && inner[0] != '}' {
			fields = append(fields, bytes.TrimSuffix(inner, []byte("}\n")))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(fields, []byte(","))), nil
}

// Problem is a task that needs a look.
type Problem struct {
	TaskID  string        `bun:"id" json:"task_id"`
	Type    string        `bun:"type" json:"type"`
	Status  models.Status `bun:"status" json:"status"`
	Summary string        `bun:"summary" json:"summary,omitempty"`
	Error   string        `bun:"error_reason" json:"error"`
}

// Started returns the report of a run that the actor has just started. It never fails, since the caller would then start the run
// again. If the report cannot be read, it has only the run.
func (s *Service) Started(ctx context.Context, actor access.Actor, run *models.Run) *Report {
	report, err := s.Report(ctx, actor, run.ID)
	if err != nil {
		s.Log.WarnContext(ctx, "cannot read the report of a new run", "run", run.ID, "error", err)
		return &Report{Run: run, Problems: []Problem{}}
	}
	return report
}

// Report returns the report of a run, as it stands.
func (s *Service) Report(ctx context.Context, actor access.Actor, runID string) (*Report, error) {
	if err := actor.Require(access.Viewer); err != nil {
		return nil, err
	}
	run, err := findRun(ctx, s.DB, runID)
	if err != nil {
		return nil, err
	}
	report := &Report{Run: run, Problems: []Problem{}}
	for i := 0; i < len(s.Reporters) && report.Section == nil; i++ {
		if err := s.Reporters[i].Fill(ctx, report); err != nil {
			return nil, err
		}
	}
	err = s.DB.NewRaw(`
		select id, type, status, summary, error_reason from sluice.task where run_id = ? and status in ('ERROR', 'FINISHED_BUT_ERROR')
		order by outcome = 'partial', summary, id limit ?`, run.ID, maxProblems).Scan(ctx, &report.Problems)
	return report, err
}
