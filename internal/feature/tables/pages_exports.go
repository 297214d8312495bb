package tables

import (
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/shell/console"
)

func rejectedFilter(v *console.Visit) (filter archive.RejectedFilter, err error) {
	filter = archive.RejectedFilter{File: v.Form("file"), RunID: v.Form("run_id"), Request: v.Paging()}
	if name := v.Form("type"); name != "" {
		if filter.Type, err = record.Named(name); err != nil {
			return filter, fault.Usage.New("%w", err)
		}
	}
	return filter, nil
}

func (p pages) rejectedPage(v *console.Visit) error {
	filter, err := rejectedFilter(v)
	if err != nil {
		return err
	}
	rows, err := p.Archives.Rejected(v.Ctx, v.Actor, filter)
	if err != nil {
		return err
	}
	page := struct {
		console.List[record.RejectedRow]
		Types []string
		// Present are the types of the rows that match. A file holds one type, so each has its own export.
		Present []string
	}{List: console.ListOf(v, rows)}
	for _, t := range record.Types() {
		page.Types = append(page.Types, t.Name)
	}
	if page.Present, err = filter.Types(v.Ctx, v.DB); err != nil {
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
		_, err := exporter.Rejected(v.Ctx, p.Exports, v.Actor, sink, filter)
		return err
	})
}
