package graphs

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/shell/console"
)

// reviewView is the data of the review page: a page of candidates, and the outcome of the last decision.
type reviewView struct {
	console.List[review.Candidate]
	Report *review.Report
	Codes  []string
	// Decided holds the ids of the candidates of the last decision, so that the user can undo it.
	Decided []string
	// Revision is the one that the last decision made, if it changed every candidate that it named.
	Revision int64
	Outcome  string
	Refusal  string
}

func selection(v *console.Visit) review.Selection {
	return review.Selection{Kind: extraction.ElementKind(v.Form("kind")), Code: v.Form("code"), Name: v.Form("name")}
}

func (p pages) reviewPage(v *console.Visit) error {
	return p.showReview(v, http.StatusOK, reviewView{})
}

func (p pages) showReview(v *console.Visit, status int, q reviewView) (err error) {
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

// revision returns the revision of the page that sent a decision. The default, 0, only lets undecided candidates change.
func revision(v *console.Visit) *int64 {
	revision, err := strconv.ParseInt(v.Request.PostForm.Get("revision"), 10, 64)
	if err != nil {
		revision = 0
	}
	return &revision
}

// decision reads the button that was pressed. A row's button is named after its verb, and its value is the candidate's id. The button
// "verb" applies to the ticked rows, and the button "all" to every pending candidate that passes the filters.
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

// decide records a decision and responds with the review page, which saves a redirect for each key press. Repeating it changes nothing.
func (p pages) decide(v *console.Visit) error {
	verb, d := decision(v)
	if verb != "" && d.IDs != nil && len(d.IDs) == 0 {
		return p.showReview(v, http.StatusUnprocessableEntity, reviewView{Refusal: v.Say("Select some candidates first.")})
	}
	decided, err := p.Reviews.Decide(v.Context, v.Actor, verb, d)
	switch kind := fault.KindOf(err); {
	case v.Request.PostForm.Has("next"):
		return v.RedirectOrFail(v.NextPath(), err)
	case kind == fault.Conflict || kind == fault.Invalid:
		return p.showReview(v, fault.HTTPStatus(err), reviewView{Refusal: err.Error()})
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
	q := reviewView{Outcome: v.Say("candidate."+string(decided.Status)) + " · " + what}
	if decided.Changed == int64(len(d.IDs)) {
		q.Revision = decided.Revision
	}
	// Undo is offered only if every named candidate changed. Otherwise, reopening them would undo earlier decisions too.
	if verb != review.Reopen && decided.Changed == int64(len(d.IDs)) {
		q.Decided = d.IDs
	}
	return p.showReview(v, http.StatusOK, q)
}

// changePublication publishes, rolls back or revokes, according to the verb in the request's path.
func (p pages) changePublication(v *console.Visit, options review.Options) (*review.Impact, error) {
	switch id := v.Request.PathValue("id"); v.Request.PathValue("verb") {
	case "publish":
		return p.Reviews.Publish(v.Context, v.Actor, id, options)
	case "rollback":
		return p.Reviews.Rollback(v.Context, v.Actor, id, options)
	case "revoke":
		return p.Reviews.Revoke(v.Context, v.Actor, id, options)
	default:
		return nil, console.ErrNoSuchVerb
	}
}

// confirmPublication does what the preview showed. If the impact has changed since, it shows the preview again.
func (p pages) confirmPublication(v *console.Visit) error {
	// An empty digest would accept any impact.
	_, err := p.changePublication(v, review.Options{Digest: cmp.Or(v.Form("digest"), "none")})
	if errors.Is(err, review.ErrImpactChanged) {
		return p.showPublication(v, http.StatusConflict)
	}
	return v.RedirectOrFail(extractionPath(v.Request.PathValue("id")), err)
}

func (p pages) publicationPage(v *console.Visit) error { return p.showPublication(v, http.StatusOK) }

func (p pages) showPublication(v *console.Visit, status int) error {
	// The report is read first, so that the page shows every decision up to the report's revision.
	report, err := p.report(v)
	if err != nil {
		return err
	}
	impact, err := p.changePublication(v, review.Options{DryRun: true})
	if err != nil {
		return err
	}
	verb := v.Request.PathValue("verb")
	return v.ShowWithStatus(status, "publication", v.Say("verb."+verb), struct {
		*review.Impact
		Report *review.Report
		Verb   string
		// Idle says that there is nothing to publish, or to roll back.
		Idle bool
		// Outdated says that the user has confirmed an earlier preview, which this one replaces.
		Outdated bool
	}{impact, report, verb, verb != "revoke" && impact.Nodes == review.Changes{} && impact.Edges == review.Changes{}, status == http.StatusConflict})
}
