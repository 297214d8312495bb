package tables

import (
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/builtin"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/shell/console"
)

//go:embed assets templates phrases.json starters.yaml
var files embed.FS

type pages struct{ services }

func (p pages) section() console.Section {
	const viewer, operator, admin = access.Viewer, access.Operator, access.Admin
	return console.Section{
		Files: files,
		Routes: []console.Route{
			console.Get("/jobs", viewer, p.jobsPage),
			console.Get("/jobs/{id}", viewer, p.jobPage),
			console.Get("/new-job", operator, p.editPage(record.Job)),
			console.Post("/jobs", operator, console.LargeFormBytes, p.saveRecord(record.Job)),
			console.Get("/jobs/{id}/edit", operator, p.editPage(record.Job)),
			console.Post("/jobs/{id}", operator, console.LargeFormBytes, p.saveRecord(record.Job)),
			console.Post("/jobs/{id}/tags", operator, console.LargeFormBytes, p.saveTags(record.Job)),
			console.Get("/companies", viewer, p.companiesPage),
			console.Get("/companies/{id}", viewer, p.companyPage),
			console.Get("/new-company", operator, p.editPage(record.Company)),
			console.Post("/companies", operator, console.LargeFormBytes, p.saveRecord(record.Company)),
			console.Get("/companies/{id}/edit", operator, p.editPage(record.Company)),
			console.Post("/companies/{id}", operator, console.LargeFormBytes, p.saveRecord(record.Company)),
			console.Post("/companies/{id}/tags", operator, console.LargeFormBytes, p.saveTags(record.Company)),
			console.Get("/files", viewer, p.filesPage),
			console.Post("/files", operator, archive.MaxUploadBytes+console.SmallFormBytes, p.upload),
			console.Post("/files/merge", operator, console.SmallFormBytes, p.mergeAgain),
			console.Get("/rejected", viewer, p.rejectedPage),
			console.Get("/rejected/export", viewer, p.exportRejected),
			console.Get("/retract", admin, p.impactPage),
			console.Post("/retract", admin, console.SmallFormBytes, p.retract),
		},
		Menu: []console.MenuEntry{
			{Group: console.DataMenu, Order: 10, Path: "/jobs", Title: "Jobs", Also: []string{"/new-job"}},
			{Group: console.DataMenu, Order: 20, Path: "/companies", Title: "Companies", Also: []string{"/new-company"}},
			{Group: console.DataMenu, Order: 30, Path: "/files", Title: "Files", Also: []string{"/retract"}},
			{Group: console.DataMenu, Order: 50, Path: "/rejected", Title: "Rejected rows"},
		},
		Tones: map[string]string{"merging": "busy", "merged": "good", "retracting": "busy", "unreadable": "bad"},
		Functions: template.FuncMap{
			"filesOf": runs.SectionOf[filesReport],
			"label":   builtin.Label,
			"isFile":  func(uri string) bool { return !strings.Contains(uri, "@system-") },
			"trimmed": func(n *json.Number) string { return strings.TrimSuffix(console.ValueText(n), ".00") },
		},
		Findings: findings,
	}
}

func (p pages) filesPage(v *console.Visit) error {
	files, err := p.Archives.List(v.Context, v.Actor, archive.Filter{Prefix: v.Form("prefix"), State: archive.State(v.Form("state")), Request: v.Paging()})
	if err != nil {
		return err
	}
	return v.Show("files", v.Say("Files"), struct {
		console.List[archive.Archive]
		States []archive.State
		Types  []*record.Type
	}{console.ListOf(v, files), archive.States(), record.Types()})
}

// upload imports the file of a multipart form, which the console has already parsed.
func (p pages) upload(v *console.Visit) error {
	file, header, err := v.Request.FormFile("file")
	if errors.Is(err, http.ErrMissingFile) {
		return fault.Usage.New("%s", v.Say("Choose a file first."))
	} else if err != nil {
		return fault.Usage.New("the upload does not read: %w", err)
	}
	defer file.Close()
	request := archive.Import{
		Name: header.Filename, Content: io.NewSectionReader(file, 0, header.Size), Contributor: v.Actor.Name, Options: archive.DefaultOptions(),
	}
	request.ReadOptions = cells.ReadOptions{
		Encoding: sheet.Encoding(v.Form("encoding")), Sheet: v.Form("sheet"),
		Dates: cells.DateOrder(v.Form("dates")), Decimal: cells.DecimalMark(v.Form("decimal")),
	}
	if request.Type, err = formType(v); err != nil {
		return err
	}
	return v.RedirectToRun(p.Archives.Import(v.Context, v.Actor, request))
}

func (p pages) mergeAgain(v *console.Visit) error {
	return v.RedirectToRun(p.Archives.Merge(v.Context, v.Actor, v.Form("uri"), nil))
}

func (p pages) impactPage(v *console.Visit) error {
	impact, err := p.Archives.Impact(v.Context, v.Actor, v.Form("prefix"))
	if err != nil {
		return err
	}
	return v.Show("retract", v.Say("Retract"), impact)
}

func (p pages) retract(v *console.Visit) error {
	return v.RedirectToRun(p.Archives.Retract(v.Context, v.Actor, v.Form("prefix")))
}

func rejectedFilter(v *console.Visit) (filter archive.RejectedFilter, err error) {
	filter = archive.RejectedFilter{File: v.Form("file"), RunID: v.Form("run_id"), Request: v.Paging()}
	filter.Type, err = formType(v)
	return filter, err
}

// formType returns the record type that a form names, or nil if it names none.
func formType(v *console.Visit) (*record.Type, error) {
	t, err := record.Named(v.Form("type"))
	if err != nil && v.Form("type") != "" {
		return nil, fault.Usage.New("%w", err)
	}
	return t, nil
}

func (p pages) rejectedPage(v *console.Visit) error {
	filter, err := rejectedFilter(v)
	if err != nil {
		return err
	}
	rows, err := p.Archives.Rejected(v.Context, v.Actor, filter)
	if err != nil {
		return err
	}
	page := struct {
		console.List[record.RejectedRow]
		Types []string
		// Present are the types of the rows that match. A file holds one type, so each has its own export.
		Present []string
	}{List: console.ListOf(v, rows), Types: recordTypes()}
	if page.Present, err = filter.Types(v.Context, v.DB); err != nil {
		return err
	}
	return v.Show("rejected", v.Say("Rejected rows"), page)
}

func (p pages) exportRejected(v *console.Visit) error {
	filter, err := rejectedFilter(v)
	if err != nil {
		return err
	}
	return export.Download(v.Writer, sheet.Format(v.Form("format")), func(sink export.Sink) error {
		_, err := exporter.Rejected(v.Context, p.Exports, v.Actor, sink, filter)
		return err
	})
}
