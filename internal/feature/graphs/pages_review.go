package graphs

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/console"
)

// queue is a page of candidates, and what came of the last decision.
type queue struct {
	console.List[review.Candidate]
	Report *review.Report
	Codes  []string
	// Decided are the candidates of the last decision, so that it can be taken back.
	Decided []string
	// Revision is the one that the last decision made, if it changed every candidate that it named.
	Revision int64
	Outcome  string
	Refusal  string
}

func selection(v *console.Visit) review.Selection {
	return review.Selection{Kind: extraction.ElementKind(v.Form("kind")), Code: v.Form("code"), Name: v.Form("name")}
}

func (p pages) reviewPage(v *console.Visit) error { return p.showQueue(v, http.StatusOK, queue{}) }

func (p pages) showQueue(v *console.Visit, status int, q queue) (err error) {
	// The report is read first, so that the page shows every decision up to the report's revision.
	if q.Report, err = p.report(v); err != nil {
		return err
	}
	found, err := p.Reviews.Candidates(v.Context, v.Actor, q.Report.ID, review.Filter{
		Selection: selection(v), Status: review.CandidateStatus(v.Form("status")), Request: v.Paging(),
	})
	if err != nil {
		return err
	}
	q.List, q.Codes = console.ListOf(v, found), slices.Concat(q.Report.EntityCodes, q.Report.RelationCodes)
	return v.ShowWithStatus(status, "review", v.Say("Review the candidates"), q)
}

// revision is that of the page from which a decision was sent. Without one, only candidates that were never decided on can change.
func revision(v *console.Visit) *int64 {
	revision, err := strconv.ParseInt(v.Request.PostForm.Get("revision"), 10, 64)
	if err != nil {
		revision = 0
	}
	return &revision
}

// decision reads the button that was pressed. One in a row is named after its verb, and has the candidate for its value;
// "verb" is for the ticked rows, and "all" for all that are pending and pass the filters.
func decision(v *console.Visit) (review.Verb, review.Decision) {
	d := review.Decision{ExtractionID: v.Request.PathValue("id"), Revision: revision(v)}
	for _, verb := range []review.Verb{review.Approve, review.Reject, review.Reopen} {
		if d.IDs = v.Request.PostForm[string(verb)]; d.IDs != nil {
			return verb, d
		}
	}
	if verb := v.Request.PostForm.Get("all"); verb != "" {
		d.Selection = selection(v)
		return review.Verb(verb), d
	}
	d.IDs = append([]string{}, v.Request.PostForm["ids"]...) // nil would mean all
	return review.Verb(v.Request.PostForm.Get("verb")), d
}

// decide answers with the queue itself, which saves each key a second request. A repeated decision changes nothing.
func (p pages) decide(v *console.Visit) error {
	verb, d := decision(v)
	if verb != "" && d.IDs != nil && len(d.IDs) == 0 {
		return p.showQueue(v, http.StatusUnprocessableEntity, queue{Refusal: v.Say("Select some candidates first.")})
	}
	decided, err := p.Reviews.Decide(v.Context, v.Actor, verb, d)
	switch kind := fault.KindOf(err); {
	case v.Request.PostForm.Has("next"):
		return v.RedirectOrFail(v.NextPath(), err)
	case kind == fault.Conflict || kind == fault.Invalid:
		return p.showQueue(v, fault.HTTPStatus(err), queue{Refusal: err.Error()})
	case err != nil:
		return err
	}
	what := v.Say("%d candidates", decided.Changed)
	if len(d.IDs) == 1 {
		c, err := p.Reviews.Candidate(v.Context, v.Actor, d.IDs[0])
		if err != nil {
			return err
		}
		what = c.Title()
	}
	q := queue{Outcome: v.Say("candidate."+string(decided.Status)) + " · " + what}
	if decided.Changed == int64(len(d.IDs)) {
		q.Revision = decided.Revision
	}
	// Reopening them all would otherwise take back earlier decisions too.
	if verb != review.Reopen && decided.Changed == int64(len(d.IDs)) {
		q.Decided = d.IDs
	}
	return p.showQueue(v, http.StatusOK, q)
}
