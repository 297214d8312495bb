package tables

import (
	"context"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/exporter"
	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/shell/api"
)

// Rejections is the query parameters that select rejected rows.
type Rejections struct {
	Typed
	File  string `query:"file" doc:"The start of a URI, or of a file's id."`
	RunID string `query:"run_id"`
}

func (r Rejections) filter() archive.RejectedFilter {
	return archive.RejectedFilter{File: r.File, Type: r.recordType(), RunID: r.RunID}
}

func (a routes) exports() {
	type list struct {
		api.Paged
		Rejections
	}
	type rejected struct {
		api.Formatted
		Rejections
	}
	api.Add(a.Router, api.Route{ID: "list-rejected", Pattern: "GET /rejected", Summary: "List the rows that could not be stored", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *list) (api.Page[record.RejectedRow], error) {
			filter := in.filter()
			filter.Request = in.Request()
			rows, err := a.Archives.Rejected(ctx, actor, filter)
			return api.PageOf(in.Paged, rows, err)
		})
	toMend := api.Route{ID: "export-rejected", Pattern: "GET /rejected/export", Summary: "Get them as a file to mend and import", Role: access.Viewer}
	api.Add(a.Router, toMend, func(ctx context.Context, actor access.Actor, in *rejected) (api.Stream, error) {
		return a.Download(in.Format, func(sink export.Sink) error {
			_, err := exporter.Rejected(ctx, a.Exports, actor, sink, in.filter())
			return err
		})
	})
}
