package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/timing"
	"github.com/sluice/sluice/models"
)

// MaxProblemsShown is the most problems or warnings of a run that its report prints.
const MaxProblemsShown = 20

// RunSection is a runs.Section that the command line can show.
type RunSection interface {
	// Draw prints what the run did, in place of its counters, parameters and tasks.
	Draw(*Page, *runs.Report)
	// Advice says what to do next. It goes to standard error, with --json too.
	Advice(*runs.Report) []string
}

// Amount is a number and the name of what it counts.
type Amount struct {
	n    int64
	what string
}

// Count returns an amount such as "3 files".
func Count(n int64, what string) Amount { return Amount{n, what} }

func (t Amount) String() string { return humanize.Comma(t.n) + " " + t.what }

// JoinAmounts joins the amounts that are not zero with commas.
func JoinAmounts(all ...Amount) string {
	var texts []string
	for _, each := range all {
		if each.n != 0 {
			texts = append(texts, each.String())
		}
	}
	return strings.Join(texts, ", ")
}

func formatCounters(counters models.Counters) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if counters[name] != 0 {
			all = append(all, name+": "+humanize.Comma(counters[name]))
		}
	}
	return strings.Join(all, ", ")
}

func formatTally(t models.Tally) string {
	return JoinAmounts(Amount{int64(t.OK), "ok"}, Amount{int64(t.Partial), "partial"}, Amount{int64(t.Failed), "failed"},
		Amount{int64(t.Cancelled), "cancelled"}, Amount{int64(t.Open()), "to do"})
}

// report draws the closing summary of a run.
func (p *Page) report(r *runs.Report) {
	switch {
	case r.Status.Ended() && r.Status != models.RunHeld:
		p.Line(r.Resource, Status(r.Status), "in", timing.Took(r.Created, r.Ended))
	case r.Status == models.RunHeld && r.Decision != runs.Undecided:
		p.Line(r.Resource, "was", Status(r.Status))
	default:
		p.Line(r.Resource, "is", Status(r.Status))
	}
	if p.Field("run", r.ID); r.DryRun {
		p.Field("dry run", "yes")
	}
	if section, ok := r.Section.(RunSection); ok {
		section.Draw(p, r)
	} else {
		p.RunCounters(r)
		p.RunParams(r)
		p.RunTasks(r)
	}
	if len(r.Problems) > 0 {
		p.Line()
	}
	for _, problem := range r.Problems[:min(len(r.Problems), MaxProblemsShown)] {
		cause, _, _ := strings.Cut(problem.Error, "\n") // `task show` has the stack of a panic
		p.Text("  ", cmp.Or(problem.Summary, problem.Type)+": "+cause)
	}
	if len(r.Problems) > MaxProblemsShown {
		p.Text("  ", "and more: sluice task list --status FINISHED_BUT_ERROR --run "+r.ID)
	}
}

// RunCounters prints the counters of a run that are not zero.
func (p *Page) RunCounters(r *runs.Report) { p.Field("counted", formatCounters(r.Counters)) }

// RunParams prints the parameters of a run.
func (p *Page) RunParams(r *runs.Report) { p.Field("params", Truncate(string(r.Params), 200)) }

// RunTasks prints how many of a run's tasks have ended, and how.
func (p *Page) RunTasks(r *runs.Report) { p.Field("tasks", formatTally(r.Tasks)) }

func (a *App) printAdvice(r *runs.Report) {
	if section, ok := r.Section.(RunSection); ok {
		for _, advice := range section.Advice(r) {
			a.Note("%s", advice)
		}
	}
}
