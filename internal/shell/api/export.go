package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/platform/sheet"
)

// FormatParam is the parameter of a route that answers with a file.
type FormatParam struct {
	Format sheet.Format `query:"format" default:"csv" enum:"csv,xlsx,zip"`
}

// Stream is a body that is written as it is read. huma knows it by this type.
type Stream = func(huma.Context)

// Download answers a route with the file that write exports.
func (a *Router) Download(format sheet.Format, write func(export.Sink) error) (Stream, error) {
	return func(ctx huma.Context) {
		request, w := humago.Unwrap(ctx)
		if err := export.Download(w, format, write); err != nil {
			a.WriteError(w, request, err)
		}
	}, nil
}

// ExportRoutes adds the route that exports tables and the other subjects.
func ExportRoutes(exports *export.Service) func(*Router) {
	return func(a *Router) {
		type subject struct {
			FormatParam
			Subject string `query:"subject" required:"true" doc:"job, company, job_tag, company_tag or audience/NAME"`
		}
		table := Route{ID: "export", Pattern: "GET /export", Summary: "Get a table, or an audience's members, as a file", Role: access.Viewer}
		Add(a, table, func(ctx context.Context, actor access.Actor, in *subject) (Stream, error) {
			return a.Download(in.Format, func(sink export.Sink) error {
				_, err := exports.Export(ctx, actor, sink, in.Subject)
				return err
			})
		})
	}
}
