package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/internal/core/work"
	"github.com/sluice/sluice/internal/feature/flows/flow"
	"github.com/sluice/sluice/internal/platform/readable"
	"github.com/sluice/sluice/models"
)

const problemsShown = 20

// amount is a number and what it counts.
type amount struct {
	n    int64
	what string
}

func (t amount) String() string { return humanize.Comma(t.n) + " " + t.what }

// amounts lists those that are not zero.
func amounts(all ...amount) string {
	var texts []string
	for _, each := range all {
		if each.n != 0 {
			texts = append(texts, each.String())
		}
	}
	return strings.Join(texts, ", ")
}

func counted(counters models.Counters) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if counters[name] != 0 {
			all = append(all, name+": "+humanize.Comma(counters[name]))
		}
	}
	return strings.Join(all, ", ")
}

func tallied(t models.Tally) string {
	return amounts(amount{int64(t.OK), "ok"}, amount{int64(t.Partial), "partial"}, amount{int64(t.Failed), "failed"},
		amount{int64(t.Cancelled), "cancelled"}, amount{int64(t.Open()), "to do"})
}

// report draws the closing summary of a run.
func (p *page) report(r *work.Report) {
	switch {
	case r.Status.Ended() && r.Status != models.RunHeld:
		p.say(r.Resource, state(r.Status), "in", readable.Took(r.Created, r.Ended))
	case r.Status == models.RunHeld && (r.Selection == nil || r.Selection.State != models.Held):
		p.say(r.Resource, "was", state(r.Status))
	default:
		p.say(r.Resource, "is", state(r.Status))
	}
	if p.field("run", r.ID); r.DryRun {
		p.field("dry run", "yes")
	}
	switch c := r.Run.Counters; {
	case r.Books != nil:
		p.field("files", cmp.Or(amounts(amount{c["files"], "read"}, amount{c["would_read"], "would be read"}, amount{c["merged_before"], "merged before"},
			amount{c["known_bad"], "still bad"}, amount{c["retracted"], "retracted"}, amount{c["ignored"], "ignored"}), "none"))
		p.field("rows", fmt.Sprintf("%s = %s + %s + %s + %s + %s", amount{r.Read, "read"}, amount{r.Inserted, "inserted"},
			amount{r.Updated, "updated"}, amount{r.Unchanged, "unchanged"}, amount{r.Duplicate, "duplicate"}, amount{r.Rejected, "rejected"}))
		p.field("removed", amounts(amount{c["removed"], "that changed files no longer have"}))
		p.field("ignored", headerList(r.IgnoredHeaders))
	case r.Movement != nil:
		p.movement(r)
	case strings.HasPrefix(r.Resource, "retract/"):
		p.field("files", amounts(amount{c["files"], "under that prefix"}))
		p.field("keys", amounts(amount{c["removed"], "recomputed or removed, counted in each file"}))
	case r.Groups == nil:
		p.field("counted", counted(c))
	}
	p.field("params", clip(string(r.Params), 200))
	if r.Groups != nil {
		p.groups(r.Groups)
	} else {
		p.field("tasks", tallied(r.Tasks))
	}
	if len(r.Problems) > 0 {
		p.say()
	}
	for _, problem := range r.Problems[:min(len(r.Problems), problemsShown)] {
		cause, _, _ := strings.Cut(problem.Error, "\n") // `task show` has the stack of a panic
		p.text("  ", cmp.Or(problem.Summary, problem.Type)+": "+cause)
	}
	if len(r.Problems) > problemsShown {
		p.text("  ", "and more: sluice task list --status FINISHED_BUT_ERROR --run "+r.ID)
	}
}

func headerList(headers []string) string {
	if len(headers) == 0 {
		return ""
	}
	quoted := make([]string, len(headers))
	for i, header := range headers {
		quoted[i] = strconv.Quote(header)
	}
	return "the " + english.PluralWord(len(headers), "column", "") + " " + strings.Join(quoted, ", ")
}

func (p *page) groups(g flow.Graph) {
	var rows [][]any
	order, _ := g.Order()
	for _, i := range order {
		for _, m := range g[i].Members {
			rows = append(rows, []any{"  " + g[i].Name, m.Resource, state(cmp.Or(m.Status, g[i].Status)), cmp.Or(m.RunID, g[i].Reason)})
		}
	}
	p.say()
	p.table("", rows)
}

func (p *page) movement(r *work.Report) {
	if _, selected := r.Run.Counters["selected"]; !selected {
		return
	}
	selection := cmp.Or(r.Selection, &models.Selection{State: models.Applied}) // an approval's is with the run that was held
	if selection.State == models.Applied && r.Status != models.RunHeld {
		p.field("members", fmt.Sprintf("%s, %s, %s", amount{r.Selected, "selected"}, amount{r.Entered, "entered"}, amount{r.Left, "left"}))
		p.field("steps", amounts(amount{r.Delivered, "delivered"}, amount{r.Failed, "failed"}))
		return
	}
	p.field("members", fmt.Sprintf("%s, %s, %s", amount{r.Selected, "selected"}, amount{r.Entered, "would enter"}, amount{r.Left, "would leave"}))
	p.field("entering", clip(list(selection.Sample.Entered), 200))
	p.field("leaving", clip(list(selection.Sample.Left), 200))
	switch {
	case selection.State == models.Held:
		p.field("held", selection.HoldReason)
		p.field("next", fmt.Sprintf("sluice approve %s, or sluice reject %[1]s", r.ID))
	case selection.State == models.Applied:
		p.field("held", selection.HoldReason+"; since approved, and applied by a later run")
	case selection.State != models.Dry:
		p.field("held", fmt.Sprintf("%s; since %s", selection.HoldReason, selection.State))
	case selection.HoldReason != "":
		p.field("held", "a real run would be held: "+selection.HoldReason)
	}
}

// advise says what to do about a run that found nothing, or left files out.
func (a *app) advise(r *work.Report) {
	if listed, planned := r.Run.Counters["listed"]; planned && listed == 0 {
		a.note("warning: no archive was found: check the source, whose files are at paths such as 2025/03-01/job.zip, and any days or types that you gave")
	}
	if r.Books != nil && r.Rejected > 0 {
		a.note("`sluice rejected list --run %s` shows the rejected rows, and `rejected export` writes them out to mend.", r.ID)
	}
	shown := r.Warnings[:min(len(r.Warnings), problemsShown)]
	for _, warning := range shown {
		a.note("warning: %s: %s", line(warning.File), line(warning.Warning))
	}
	if warned := r.Run.Counters["warnings"]; r.Books != nil && warned > int64(len(shown)) {
		a.note("warning: %d of the files were read with a warning: `sluice file list` shows it", warned)
	}
	if r.Groups != nil && r.Status == models.RunFailed {
		a.note("`sluice runs retry %s` goes on from what failed.", r.ID)
	}
	if bad := r.Run.Counters["known_bad"]; bad > 0 {
		a.note("warning: %d of the files failed before and have not changed since: `sluice file list` gives the causes", bad)
	}
}
