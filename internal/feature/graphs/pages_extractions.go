package graphs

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
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
)

func extractionPath(id string) string { return "/graph/tasks/" + id }

// stage refines an extraction's status by the step that has to happen next.
func stage(e extraction.Extraction) string {
	switch {
	case e.Starting():
		return "starting"
	case e.Status != extraction.Finished:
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

func (p pages) extractionsPage(v *console.Visit) error {
	found, err := p.Extractions.List(v.Context, v.Actor, extraction.Filter{Status: extraction.Status(v.Form("status")), Request: v.Paging()})
	if err != nil {
		return err
	}
	offers, err := p.Extractions.Offers(v.Context, v.Actor)
	if err != nil {
		return err
	}
	return v.Show("extractions", v.Say("Graph tasks"), struct {
		console.List[extraction.Extraction]
		Statuses []extraction.Status
		Offers   []extraction.Offer
	}{console.ListOf(v, found), extraction.Statuses(), offers})
}

// extractionForm is the state of the form that creates an extraction.
type extractionForm struct {
	Offers  []extraction.Offer
	Offer   extraction.Offer
	Request extraction.Request
	Refusal string
}

func (p pages) showExtractionForm(v *console.Visit, status int, form extractionForm) (err error) {
	if form.Offers, err = p.Extractions.Offers(v.Context, v.Actor); err != nil {
		return err
	}
	if len(form.Offers) > 0 {
		chosen := slices.IndexFunc(form.Offers, func(o extraction.Offer) bool { return strings.EqualFold(o.Name, v.Form("extractor")) })
		form.Offer = form.Offers[max(0, chosen)]
	}
	if form.Refusal == "" {
		form.Request = extraction.Request{EntityCodes: form.Offer.EntityCodes, RelationCodes: form.Offer.RelationCodes}
	}
	return v.ShowWithStatus(status, "new-extraction", v.Say("New graph task"), form)
}

func (p pages) newExtractionPage(v *console.Visit) error {
	return p.showExtractionForm(v, http.StatusOK, extractionForm{})
}

func (p pages) createExtraction(v *console.Visit) error {
	request := extraction.Request{
		Extractor: v.Form("extractor"), Input: json.RawMessage(strings.TrimSpace(v.Form("input"))),
		// The lists must not be nil: no ticked box means no code, but nil means all codes.
		EntityCodes: append([]string{}, v.Request.Form["entity"]...), RelationCodes: append([]string{}, v.Request.Form["relation"]...),
	}
	if len(request.Input) == 0 {
		request.Input = nil
	}
	e, err := p.Extractions.Create(v.Context, v.Actor, request)
	if fault.KindOf(err) == fault.Invalid {
		return p.showExtractionForm(v, fault.HTTPStatus(err), extractionForm{Request: request, Refusal: err.Error()})
	}
	if err != nil {
		return err
	}
	if v.Form("start") != "" {
		_, err = p.Extractions.Start(v.Context, v.Actor, e.ID, api.BaseURL(v.Request))
	}
	return v.RedirectOrFail(extractionPath(e.ID), err)
}

// report returns the report of the extraction that the request's path names.
func (p pages) report(v *console.Visit) (*review.Report, error) {
	return p.Reviews.Report(v.Context, v.Actor, v.Request.PathValue("id"))
}

func extractionName(e extraction.Extraction) string { return cmp.Or(e.Extractor, e.Source, e.ID) }

func (p pages) extractionPage(v *console.Visit) error {
	report, err := p.report(v)
	if err != nil {
		return err
	}
	trail, err := p.Audit.Trail(v.Context, v.Actor, access.Filter{Target: extraction.AuditTarget(report.ID), Request: v.Paging()})
	if err != nil {
		return err
	}
	tally := report.Candidates
	return v.Show("extraction", extractionName(report.Extraction), struct {
		console.List[models.AuditEntry]
		Report      *review.Report
		Unpublished int64
	}{console.ListOf(v, trail), report, tally.Approved + tally.Merged - tally.Published})
}

func (p pages) mentionsPage(v *console.Visit) error {
	report, err := p.report(v)
	if err != nil {
		return err
	}
	mentions, err := p.Reviews.Mentions(v.Context, v.Actor, report.ID, review.MentionFilter{
		Status: extraction.MentionStatus(v.Form("status")), Candidate: v.Form("candidate_id"), Request: v.Paging(),
	})
	if err != nil {
		return err
	}
	return v.Show("mentions", v.Say("Mentions"), struct {
		console.List[extraction.Mention]
		Report *review.Report
	}{console.ListOf(v, mentions), report})
}

func (p pages) actOnExtraction(v *console.Visit) (err error) {
	id := v.Request.PathValue("id")
	switch v.Request.PathValue("verb") {
	case "start":
		_, err = p.Extractions.Start(v.Context, v.Actor, id, api.BaseURL(v.Request))
	case "candidates":
		_, err = p.Reviews.Group(v.Context, v.Actor, id)
		return v.RedirectOrFail(extractionPath(id)+"/review?status=pending", err)
	default:
		return p.confirmPublication(v)
	}
	return v.RedirectOrFail(extractionPath(id), err)
}

func (p pages) trailPage(v *console.Visit) error {
	entries, err := p.Audit.Trail(v.Context, v.Actor, access.Filter{Actor: v.Form("actor"), Action: v.Form("action"), Request: v.Paging()})
	return console.ShowList(v, "trail", "Audit trail", entries, err)
}
