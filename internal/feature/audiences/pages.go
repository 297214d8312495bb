package audiences

import (
	"embed"
	"encoding/json"
	"html/template"
	"net/url"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/audiences/audience"
	"github.com/sluice/sluice/internal/shell/console"
)

//go:embed assets templates phrases.json
var files embed.FS

type pages struct {
	Audiences *audience.Service
	Resources *resource.Store
	Datasets  *dataset.Service
}

func (p pages) section() console.Section {
	const viewer, operator = access.Viewer, access.Operator
	return console.Section{
		Files: files,
		Routes: []console.Route{
			console.Get("/audiences", viewer, audiencesPage),
			console.Get("/new-audience", operator, p.builderPage),
			console.Get("/audiences/{name}", viewer, p.builderPage),
			console.Post("/builder", operator, console.LargeFormBytes, p.build),
			console.Post("/builder/preview", viewer, console.LargeFormBytes, p.previewDraft).Repeatable(),
			console.Get("/deliveries", viewer, p.deliveriesPage),
			console.Post("/runs/{id}/approve", operator, console.SmallFormBytes, p.approve),
			console.Post("/runs/{id}/reject", operator, console.SmallFormBytes, p.reject),
		},
		Menu: []console.MenuEntry{
			{Group: console.ActMenu, Order: 10, Path: "/audiences", Title: "Audiences", Also: []string{"/new-audience", "/builder"}},
			{Group: console.ActMenu, Order: 20, Path: "/deliveries", Title: "Deliveries"},
		},
		Tones:     map[string]string{"attempted": "warn", "delivered": "good"},
		Functions: template.FuncMap{"movementOf": runs.SectionOf[movementReport], "describeMembers": p.describeMembers},
		Links:     map[string]func(string) string{"audience": func(name string) string { return "/audiences/" + url.PathEscape(name) }},
		Findings:  findings,
	}
}

func (p pages) approve(v *console.Visit) error {
	return v.RedirectToRun(p.Audiences.Approve(v.Context, v.Actor, v.Request.PathValue("id")))
}

func (p pages) reject(v *console.Visit) error {
	id := v.Request.PathValue("id")
	return v.RedirectOrFail("/runs/"+id, p.Audiences.Reject(v.Context, v.Actor, id))
}

func audiencesPage(v *console.Visit) error {
	rows, err := v.ListResources(resource.Filter{Kind: audience.KindName})
	if err != nil {
		return err
	}
	return v.Show("audiences", v.Say("Audiences"), rows)
}

func (p pages) deliveriesPage(v *console.Visit) error {
	name, err := resource.NameOf(audience.KindName, v.Form("audience"))
	if err != nil {
		return err
	}
	deliveries, err := p.Audiences.Deliveries(v.Context, v.Actor, audience.DeliveryFilter{
		Audience: name, Key: v.Form("key"), RunID: v.Form("run_id"), Status: audience.DeliveryStatus(v.Form("status")), Request: v.Paging(),
	})
	if err != nil {
		return err
	}
	return v.Show("deliveries", v.Say("Deliveries"), struct {
		console.List[audience.Delivery]
		Statuses []audience.DeliveryStatus
	}{console.ListOf(v, deliveries), audience.DeliveryStatuses()})
}

// member is a member who would enter or leave. Only a member of a built-in dataset has more than its key.
type member struct {
	Key string
	dataset.Summary
}

// describeMembers looks up some members of a run's audience, since nobody can judge a change by its keys alone.
func (p pages) describeMembers(v *console.Visit, report *runs.Report, keys []string) (members []member) {
	var spec audience.Spec
	if r, err := p.Resources.Get(v.Context, v.Actor, report.Resource); err == nil {
		_ = json.Unmarshal(r.Spec, &spec) // without its dataset, the keys are shown
	}
	builtin, _ := p.Datasets.Builtin(v.Context, v.DB, spec.Dataset) // likewise
	for _, key := range keys {
		m := member{Key: key}
		if builtin != nil {
			m.Summary, _ = builtin.Summary(v.Context, v.Actor, key) // the row may be gone
		}
		members = append(members, m)
	}
	return members
}
