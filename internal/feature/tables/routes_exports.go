package tables

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/shell/api"
	"github.com/sluice/sluice/models"
)

// Formatted is the parameter of a route that answers with a file.
type Formatted struct {
	Format sheet.Format `query:"format" default:"csv" enum:"csv,xlsx,zip"`
}

// Rejections is the parameters that pick rejected rows.
type Rejections struct {
	Typed
	File  string `query:"file" doc:"The start of a URI, or of a file's id."`
	RunID string `query:"run_id"`
}

func (r Rejections) filter() archive.RejectedFilter {
	return archive.RejectedFilter{File: r.File, Type: r.recordType(), RunID: r.RunID}
}

// stream is a body that is written as it is read. huma knows it by this type.
type stream = func(huma.Context)

func (a routes) download(format sheet.Format, write func(export.Sink) error) (stream, error) {
	return func(ctx huma.Context) {
		request, w := humago.Unwrap(ctx)
		if err := export.Download(w, format, write); err != nil {
			a.WriteError(w, request, err)
		}
	}, nil
}

func (a routes) exports() {
	type list struct {
		api.Paged
		Rejections
	}
	type rejected struct {
		Formatted
		Rejections
	}
	type subject struct {
		Formatted
		Subject string `query:"subject" required:"true" doc:"job, company, job_tag, company_tag or audience/NAME"`
	}
	api.Add(a.Router, api.Route{ID: "list-rejected", Pattern: "GET /rejected", Summary: "List the rows that could not be stored", Role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *list) (api.Page[models.RejectedRow], error) {
			filter := in.filter()
			filter.Request = in.Request()
			rows, err := a.Archives.Rejected(ctx, actor, filter)
			return api.PageOf(in.Paged, rows, err)
		})
	toMend := api.Route{ID: "export-rejected", Pattern: "GET /rejected/export", Summary: "Get them as a file to mend and import", Role: access.Viewer}
	api.Add(a.Router, toMend, func(ctx context.Context, actor access.Actor, in *rejected) (stream, error) {
		return a.download(in.Format, func(sink export.Sink) error {
			_, err := a.Exports.Rejected(ctx, actor, sink, in.filter())
			return err
		})
	})
	table := api.Route{ID: "export", Pattern: "GET /export", Summary: "Get a table, or an audience's members, as a file", Role: access.Viewer}
	api.Add(a.Router, table, func(ctx context.Context, actor access.Actor, in *subject) (stream, error) {
		return a.download(in.Format, func(sink export.Sink) error {
			_, err := a.Exports.Export(ctx, actor, sink, in.Subject)
			return err
		})
	})
}
