package console

import (
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/models"
)

func (v *visit) rejectedFilter() (filter archive.RejectedFilter, err error) {
	filter = archive.RejectedFilter{File: v.form("file"), RunID: v.form("run_id"), Request: v.page()}
	if name := v.form("type"); name != "" {
		if filter.Type, err = record.Named(name); err != nil {
			return filter, fault.Usage.New("%w", err)
		}
	}
	return filter, nil
}

func rejectedPage(v *visit) error {
	filter, err := v.rejectedFilter()
	if err != nil {
		return err
	}
	rows, err := v.Archives.Rejected(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}
	page := struct {
		list[models.RejectedRow]
		Types []string
		// Present are the types that the filter finds. A file holds one, so each has its own export.
		Present []string
		// Pipelines have theirs on pages of their own.
		Pipelines []string
	}{list: listOf(v, rows)}
	for _, t := range record.Types() {
		page.Types = append(page.Types, t.Name)
	}
	if page.Present, err = filter.Types(v.ctx, v.Engine.DB); err != nil {
		return err
	}
	if page.Pipelines, err = v.Pipelines.Waiting(v.ctx, v.actor, filter.RunID); err != nil {
		return err
	}
	return v.show("rejected", v.pages.say("Rejected rows"), page)
}

func exportRejected(v *visit) error {
	filter, err := v.rejectedFilter()
	if err != nil {
		return err
	}
	return export.Download(v.w, sheet.Format(v.form("format")), func(sink export.Sink) error {
		_, err := v.Exports.Rejected(v.ctx, v.actor, sink, filter)
		return err
	})
}

func exportTable(v *visit) error {
	return export.Download(v.w, sheet.Format(v.form("format")), func(sink export.Sink) error {
		_, err := v.Exports.Export(v.ctx, v.actor, sink, v.form("subject"))
		return err
	})
}
