package console

import (
	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// ExportPages is the section that answers the forms of the template export.
func ExportPages(exports *export.Service) Section {
	return Section{Routes: []Route{Get("/export", access.Viewer, func(v *Visit) error {
		return export.Download(v.Writer, sheet.Format(v.Form("format")), func(sink export.Sink) error {
			_, err := exports.Export(v.Context, v.Actor, sink, v.Form("subject"))
			return err
		})
	})}}
}
