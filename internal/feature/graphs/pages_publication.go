package graphs

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/shell/console"
)

// publication publishes, rolls back or revokes, as the path says.
func (p pages) publication(v *console.Visit, options review.Options) (*review.Impact, error) {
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
	_, err := p.publication(v, review.Options{Digest: cmp.Or(v.Form("digest"), "none")})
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
	impact, err := p.publication(v, review.Options{DryRun: true})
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
