package graphs

import (
	"embed"
	"html/template"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/shell/console"
	"github.com/sluice/sluice/models"
)

//go:embed assets templates phrases.json starters.yaml
var files embed.FS

type pages struct{ services }

func (p pages) section() console.Section {
	const viewer, operator = access.Viewer, access.Operator
	routes := []console.Route{
		console.Get("/graph", viewer, p.extractionsPage),
		console.Get("/graph/new-task", operator, p.newExtractionPage),
		console.Post("/graph/tasks", operator, console.LargeFormBytes, p.createExtraction),
		console.Get("/graph/tasks/{id}", viewer, p.extractionPage),
		console.Get("/graph/tasks/{id}/mentions", viewer, p.mentionsPage),
		console.Get("/graph/tasks/{id}/review", viewer, p.reviewPage),
		console.Post("/graph/tasks/{id}/review", operator, console.SmallFormBytes, p.decide),
		console.Get("/graph/tasks/{id}/merge", operator, p.mergePage),
		console.Post("/graph/tasks/{id}/merge", operator, console.SmallFormBytes, p.mergeCandidates),
		console.Get("/graph/tasks/{id}/{verb}", viewer, p.publicationPage),
		console.Post("/graph/tasks/{id}/{verb}", operator, console.SmallFormBytes, p.actOnExtraction),
		console.Get("/graph/nodes", viewer, p.nodesPage),
		console.Get("/graph/nodes/{id}", viewer, p.nodePage),
		console.Post("/graph/{verb}", operator, console.SmallFormBytes, p.actOnGraphs),
		console.Get("/graph/trail", viewer, p.trailPage),
	}
	for i := range routes {
		routes[i] = routes[i].ForTenants()
	}
	group, everybody := console.MenuGroup{Order: 40, Title: "Graph"}, func(access.Actor) bool { return true }
	return console.Section{
		Files: files, Routes: routes, Tones: tones, Findings: findings,
		Menu: []console.MenuEntry{
			{Group: group, Order: 10, Path: "/graph", Title: "Graph tasks", Visible: everybody},
			{Group: group, Order: 20, Path: "/graph/nodes", Title: "Nodes", Visible: everybody},
			{Group: group, Order: 30, Path: "/graph/trail", Title: "Audit trail", Visible: func(actor access.Actor) bool { return actor.Tenant.Guest() }},
		},
		Functions: template.FuncMap{"stage": stage, "extractionName": extractionName, "extractionOf": extractionOf, "hue": hue},
		Links:     map[string]func(string) string{"graph": graphPage},
	}
}

var tones = map[string]string{
	"stage.starting": "busy", "stage.running": "busy", "stage.receiving": "busy", "stage.failed": "bad",
	"stage.extracted": "warn", "stage.reviewing": "warn", "stage.published": "good",
	"candidate.approved": "good", "candidate.rejected": "bad", "candidate.merged": "busy", "mention.invalid": "bad",
	"change.added": "good", "change.updated": "busy", "change.removed": "bad",
	"sync.SYNCED": "good", "sync.PENDING": "busy", "sync.SYNCING": "busy", "sync.FAILED": "bad",
}

// graphPage returns the path of the page that lists a graph's nodes, or "" if there is none. Only users of the default tenant see runs,
// and they cannot open another tenant's graph.
func graphPage(name string) string {
	if tenant, _, _ := strings.Cut(name, "/"); tenant == access.DefaultTenant {
		return "/graph/nodes"
	}
	return ""
}

// extractionOf returns the id of the extraction that an audit entry is about, or "".
func extractionOf(entry models.AuditEntry) string {
	if id, ok := strings.CutPrefix(entry.Target, extraction.AuditTarget("")); ok {
		return id
	}
	return ""
}
