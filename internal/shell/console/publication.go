package console

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sluice/sluice/internal/feature/graphs/review"
)

// publication publishes, rolls back or revokes, as the path says.
func (v *visit) publication(options review.Options) (*review.Impact, error) {
	switch id := v.r.PathValue("id"); v.r.PathValue("verb") {
	case "publish":
		return v.Reviews.Publish(v.ctx, v.actor, id, options)
	case "rollback":
		return v.Reviews.Rollback(v.ctx, v.actor, id, options)
	case "revoke":
		return v.Reviews.Revoke(v.ctx, v.actor, id, options)
	default:
		return nil, errNoSuchVerb
	}
}

// confirmPublication does what the preview showed. If the impact has changed since, it shows the preview again.
func confirmPublication(v *visit) error {
	// An empty digest would accept any impact.
	_, err := v.publication(review.Options{Digest: cmp.Or(v.form("digest"), "none")})
	if errors.Is(err, review.ErrImpactChanged) {
		return v.showPublication(http.StatusConflict)
	}
	return v.then(extractionPath(v.r.PathValue("id")), err)
}

func publicationPage(v *visit) error { return v.showPublication(http.StatusOK) }

func (v *visit) showPublication(status int) error {
	// The report is read first, so that the page shows every decision up to the report's revision.
	report, err := v.report()
	if err != nil {
		return err
	}
	impact, err := v.publication(review.Options{DryRun: true})
	if err != nil {
		return err
	}
	verb := v.r.PathValue("verb")
	return v.showAs(status, "publication", v.pages.say("verb."+verb), struct {
		*review.Impact
		Report *review.Report
		Verb   string
		// Idle says that there is nothing to publish, or to roll back.
		Idle bool
		// Outdated says that the user has confirmed an earlier preview, which this one replaces.
		Outdated bool
	}{impact, report, verb, verb != "revoke" && impact.Nodes == review.Changes{} && impact.Edges == review.Changes{}, status == http.StatusConflict})
}
