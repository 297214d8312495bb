package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

// queue is a page of candidates, and what came of the last decision.
type queue struct {
	list[models.Candidate]
	Report *review.Report
	Codes  []string
	// Decided are the candidates of the last decision, so that it can be taken back.
	Decided []string
	// Revision is the one that the last decision made, if it changed every candidate that it named.
	Revision int64
	Outcome  string
	Refusal  string
}

func (v *visit) selection() review.Selection {
	return review.Selection{Kind: models.ElementKind(v.form("kind")), Code: v.form("code"), Name: v.form("name")}
}

func reviewPage(v *visit) error { return v.showQueue(http.StatusOK, queue{}) }

func (v *visit) showQueue(status int, q queue) (err error) {
	// The report is read first, so that the page shows every decision up to the report's revision.
	if q.Report, err = v.report(); err != nil {
		return err
	}
	found, err := v.Reviews.Candidates(v.ctx, v.actor, q.Report.ID, review.Filter{
		Selection: v.selection(), Status: models.CandidateStatus(v.form("status")), Request: v.page(),
	})
	if err != nil {
		return err
	}
	q.list, q.Codes = listOf(v, found), slices.Concat(q.Report.EntityCodes, q.Report.RelationCodes)
	return v.showAs(status, "review", v.pages.say("Review the candidates"), q)
}

// revision is that of the page from which a decision was sent. Without one, only candidates that were never decided on can change.
func (v *visit) revision() *int64 {
	revision, err := strconv.ParseInt(v.r.PostForm.Get("revision"), 10, 64)
	if err != nil {
		revision = 0
	}
	return &revision
}

// decision reads the button that was pressed. One in a row is named after its verb, and has the candidate for its value;
// "verb" is for the ticked rows, and "all" for all that are pending and pass the filters.
func (v *visit) decision() (review.Verb, review.Decision) {
	d := review.Decision{ExtractionID: v.r.PathValue("id"), Revision: v.revision()}
	for _, verb := range []review.Verb{review.Approve, review.Reject, review.Reopen} {
		if d.IDs = v.r.PostForm[string(verb)]; d.IDs != nil {
			return verb, d
		}
	}
	if verb := v.r.PostForm.Get("all"); verb != "" {
		d.Selection = v.selection()
		return review.Verb(verb), d
	}
	d.IDs = append([]string{}, v.r.PostForm["ids"]...) // nil would mean all
	return review.Verb(v.r.PostForm.Get("verb")), d
}

// decide answers with the queue itself, which saves each key a second request. A repeated decision changes nothing.
func decide(v *visit) error {
	verb, d := v.decision()
	if verb != "" && d.IDs != nil && len(d.IDs) == 0 {
		return v.showQueue(http.StatusUnprocessableEntity, queue{Refusal: v.pages.say("Select some candidates first.")})
	}
	decided, err := v.Reviews.Decide(v.ctx, v.actor, verb, d)
	switch kind := fault.KindOf(err); {
	case v.r.PostForm.Has("next"):
		return v.then(v.next(), err)
	case kind == fault.Conflict || kind == fault.Invalid:
		return v.showQueue(fault.HTTPStatus(err), queue{Refusal: err.Error()})
	case err != nil:
		return err
	}
	what := v.pages.say("%d candidates", decided.Changed)
	if len(d.IDs) == 1 {
		c, err := v.Reviews.Candidate(v.ctx, v.actor, d.IDs[0])
		if err != nil {
			return err
		}
		what = c.Title()
	}
	q := queue{Outcome: v.pages.say("candidate."+string(decided.Status)) + " · " + what}
	if decided.Changed == int64(len(d.IDs)) {
		q.Revision = decided.Revision
	}
	// Reopening them all would otherwise take back earlier decisions too.
	if verb != review.Reopen && decided.Changed == int64(len(d.IDs)) {
		q.Decided = d.IDs
	}
	return v.showQueue(http.StatusOK, q)
}
