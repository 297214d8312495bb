package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/feature/tables/archive"
	"github.com/sluice/sluice/internal/feature/tables/export"
	"github.com/sluice/sluice/internal/platform/sheet"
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

func (a *api) download(format sheet.Format, write func(export.Sink) error) (stream, error) {
	return func(ctx huma.Context) {
		request, w := humago.Unwrap(ctx)
		if err := export.Download(w, format, write); err != nil {
			WriteError(w, request, a.Services, err)
		}
	}, nil
}

func (a *api) exports() {
	type list struct {
		Paged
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
	add(a, route{id: "list-rejected", pattern: "GET /rejected", summary: "List the rows that could not be stored", role: access.Viewer},
		func(ctx context.Context, actor access.Actor, in *list) (Page[models.RejectedRow], error) {
			filter := in.filter()
			filter.Request = in.request()
			rows, err := a.Archives.Rejected(ctx, actor, filter)
			return pageOf(in.Paged, rows, err)
		})
	toMend := route{id: "export-rejected", pattern: "GET /rejected/export", summary: "Get them as a file to mend and import", role: access.Viewer}
	add(a, toMend, func(ctx context.Context, actor access.Actor, in *rejected) (stream, error) {
		return a.download(in.Format, func(sink export.Sink) error {
			_, err := a.Exports.Rejected(ctx, actor, sink, in.filter())
			return err
		})
	})
	table := route{id: "export", pattern: "GET /export", summary: "Get a table, or an audience's members, as a file", role: access.Viewer}
	add(a, table, func(ctx context.Context, actor access.Actor, in *subject) (stream, error) {
		return a.download(in.Format, func(sink export.Sink) error {
			_, err := a.Exports.Export(ctx, actor, sink, in.Subject)
			return err
		})
	})
}
