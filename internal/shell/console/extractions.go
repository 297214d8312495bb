package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/feature/graphs/review"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
)

func extractionPath(id string) string { return "/graph/tasks/" + id }

// stage is an extraction's status, told apart by what has to happen next.
func stage(e models.Extraction) string {
	switch {
	case e.Starting():
		return "starting"
	case e.Status != models.ExtractionFinished:
		return string(e.Status)
	case !e.Complete:
		return "receiving"
	case e.Grouped.IsZero():
		return "extracted"
	case e.Published.IsZero():
		return "reviewing"
	default:
		return "published"
	}
}

func extractionsPage(v *visit) error {
	found, err := v.Extractions.List(v.ctx, v.actor, extraction.Filter{Status: models.ExtractionStatus(v.form("status")), Request: v.page()})
	if err != nil {
		return err
	}
	offers, err := v.Extractions.Offers(v.ctx, v.actor)
	if err != nil {
		return err
	}
	return v.show("extractions", v.pages.say("Graph tasks"), struct {
		list[models.Extraction]
		Statuses []models.ExtractionStatus
		Offers   []extraction.Offer
	}{listOf(v, found), models.ExtractionStatuses(), offers})
}

// extractionForm is what has been chosen and typed for a new one.
type extractionForm struct {
	Offers  []extraction.Offer
	Offer   extraction.Offer
	Request extraction.Request
	Refusal string
}

func (v *visit) showExtractionForm(status int, form extractionForm) (err error) {
	if form.Offers, err = v.Extractions.Offers(v.ctx, v.actor); err != nil {
		return err
	}
	if len(form.Offers) > 0 {
		chosen := slices.IndexFunc(form.Offers, func(o extraction.Offer) bool { return strings.EqualFold(o.Name, v.form("extractor")) })
		form.Offer = form.Offers[max(0, chosen)]
	}
	if form.Refusal == "" {
		form.Request = extraction.Request{EntityCodes: form.Offer.EntityCodes, RelationCodes: form.Offer.RelationCodes}
	}
	return v.showAs(status, "new-extraction", v.pages.say("New graph task"), form)
}

func newExtractionPage(v *visit) error { return v.showExtractionForm(http.StatusOK, extractionForm{}) }

func createExtraction(v *visit) error {
	request := extraction.Request{
		Extractor: v.form("extractor"), Input: json.RawMessage(strings.TrimSpace(v.form("input"))),
		// No box ticked means none, where nil would mean all.
		EntityCodes: append([]string{}, v.r.Form["entity"]...), RelationCodes: append([]string{}, v.r.Form["relation"]...),
	}
	if len(request.Input) == 0 {
		request.Input = nil
	}
	e, err := v.Extractions.Create(v.ctx, v.actor, request)
	if fault.KindOf(err) == fault.Invalid {
		return v.showExtractionForm(fault.HTTPStatus(err), extractionForm{Request: request, Refusal: err.Error()})
	}
	if err != nil {
		return err
	}
	if v.form("start") != "" {
		_, err = v.Extractions.Start(v.ctx, v.actor, e.ID, extraction.AddressOf(v.r))
	}
	return v.then(extractionPath(e.ID), err)
}

// report is that of the extraction in the path.
func (v *visit) report() (*review.Report, error) {
	return v.Reviews.Report(v.ctx, v.actor, v.r.PathValue("id"))
}

func extractionName(e models.Extraction) string { return cmp.Or(e.Extractor, e.Source, e.ID) }

func extractionPage(v *visit) error {
	report, err := v.report()
	if err != nil {
		return err
	}
	trail, err := v.Audit.Trail(v.ctx, v.actor, access.Filter{Target: extraction.AuditTarget(report.ID), Request: v.page()})
	if err != nil {
		return err
	}
	tally := report.Candidates
	return v.show("extraction", extractionName(report.Extraction), struct {
		list[models.AuditEntry]
		Report      *review.Report
		Unpublished int64
	}{listOf(v, trail), report, tally.Approved + tally.Merged - tally.Published})
}

func mentionsPage(v *visit) error {
	report, err := v.report()
	if err != nil {
		return err
	}
	mentions, err := v.Reviews.Mentions(v.ctx, v.actor, report.ID, review.MentionFilter{
		Status: models.MentionStatus(v.form("status")), Candidate: v.form("candidate_id"), Request: v.page(),
	})
	if err != nil {
		return err
	}
	return v.show("mentions", v.pages.say("Mentions"), struct {
		list[models.Mention]
		Report *review.Report
	}{listOf(v, mentions), report})
}

func steerExtraction(v *visit) (err error) {
	id := v.r.PathValue("id")
	switch v.r.PathValue("verb") {
	case "start":
		_, err = v.Extractions.Start(v.ctx, v.actor, id, extraction.AddressOf(v.r))
	case "candidates":
		_, err = v.Reviews.Group(v.ctx, v.actor, id)
		return v.then(extractionPath(id)+"/review?status=pending", err)
	default:
		return confirmPublication(v)
	}
	return v.then(extractionPath(id), err)
}

func trailPage(v *visit) error {
	entries, err := v.Audit.Trail(v.ctx, v.actor, access.Filter{Actor: v.form("actor"), Action: v.form("action"), Request: v.page()})
	return showList(v, "trail", "Audit trail", entries, err)
}
