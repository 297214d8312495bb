package console

import "github.com/sluice/sluice/internal/review"

// publication publishes, rolls back or revokes, as the path says.
func (v *visit) publication(dryRun bool) (*review.Impact, error) {
	switch id := v.r.PathValue("id"); v.r.PathValue("verb") {
	case "publish":
		return v.Reviews.Publish(v.ctx, v.actor, id, dryRun)
	case "rollback":
		return v.Reviews.Rollback(v.ctx, v.actor, id, dryRun)
	case "revoke":
		return v.Reviews.Revoke(v.ctx, v.actor, id, dryRun)
	default:
		return nil, errNoSuchVerb
	}
}

func publicationPage(v *visit) error {
	impact, err := v.publication(true)
	if err != nil {
		return err
	}
	report, err := v.report()
	if err != nil {
		return err
	}
	verb := v.r.PathValue("verb")
	return v.show("publication", v.pages.say("verb."+verb), struct {
		*review.Impact
		Report *review.Report
		Verb   string
		// Idle says that there is nothing to publish, or to roll back.
		Idle bool
	}{impact, report, verb, verb != "revoke" && impact.Nodes == review.Changes{} && impact.Edges == review.Changes{}})
}
