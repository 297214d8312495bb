package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/export"
	"github.com/sluice/sluice/internal/platform/cells"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/sheet"
	"github.com/sluice/sluice/internal/platform/spool"
)

// Upload is the input of a route that takes a file, either as the body or as the only part of a form.
type Upload struct {
	Name        string `query:"name" doc:"Left out, the file's name in the form, or else upload."`
	Encoding    string `query:"encoding" doc:"That of a .csv that is not UTF-8 or UTF-16, such as gbk."`
	Sheet       string `query:"sheet" doc:"The sheet of a workbook to read. Left out, its first visible one."`
	Dates       string `query:"dates" enum:"dmy,mdy" doc:"The order of dates such as 03/04/2025, in columns whose values do not show it."`
	ContentType string `header:"Content-Type" hidden:"true"`

	body     io.Reader
	response *http.ResponseController
}

// uploader is implemented by every input that embeds Upload.
type uploader interface {
	ReadFile(use func(name string, content spool.File) error) error
}

// describeFile returns the OpenAPI description of the body if the input I has a file attached, and otherwise nil.
func describeFile[I any]() *huma.RequestBody {
	if _, attached := any(new(I)).(uploader); !attached {
		return nil
	}
	return &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
	}}
}

// Resolve takes the body as a stream, because huma would read all of it into memory.
func (u *Upload) Resolve(ctx huma.Context) []error {
	request, w := humago.Unwrap(ctx)
	u.body, u.response = http.MaxBytesReader(w, request.Body, ctx.Operation().MaxBodyBytes), http.NewResponseController(w)
	return nil
}

// ReadOptions returns what the query says about how to read the file.
func (u *Upload) ReadOptions() cells.ReadOptions {
	return cells.ReadOptions{Encoding: sheet.Encoding(u.Encoding), Sheet: u.Sheet, Dates: cells.DateOrder(u.Dates)}
}

// ReadFile receives the file and calls use with it. The content is valid until use returns.
func (u *Upload) ReadFile(use func(name string, content spool.File) error) error {
	var content spool.Buffer
	defer content.Close()
	_ = u.response.SetReadDeadline(time.Now().Add(bodyTimeout)) // it fails only on a connection that is closed
	name, err := u.receive(&content)
	if tooLarge, over := errors.AsType[*http.MaxBytesError](err); over {
		return bodyTooLarge(tooLarge.Limit)
	}
	switch {
	case errors.Is(err, spool.ErrDisk):
		return err
	case err != nil:
		return fault.Usage.New("the upload does not read: %w", err)
	case content.Size() == 0:
		return fault.Usage.New("the upload is empty: send the file as the body, or as the only part of a form")
	}
	_ = u.response.SetReadDeadline(time.Time{}) // or it would cancel the request while the file is being stored
	return use(cmp.Or(u.Name, name, "upload"), &content)
}

// receive copies the file out of the body, and returns the name that a form gives it. A form must be parsed: a zip is read from its
// end, so it would open with the form still around it, but under another hash.
func (u *Upload) receive(into io.Writer) (name string, err error) {
	mediaType, parameters, _ := mime.ParseMediaType(u.ContentType) // whatever else it is called, it is the file
	if mediaType != "multipart/form-data" {
		_, err := io.Copy(into, u.body)
		return "", err
	}
	parts := multipart.NewReader(u.body, parameters["boundary"])
	part, err := parts.NextPart()
	if err != nil {
		return "", err
	}
	if _, err := io.Copy(into, part); err != nil {
		return "", err
	}
	if _, err := parts.NextPart(); !errors.Is(err, io.EOF) {
		return "", cmp.Or(err, errors.New("the form must hold one file and no more: give the rest in the query"))
	}
	return part.FileName(), nil
}

// FormatParam is the parameter of a route that answers with a file.
type FormatParam struct {
	Format sheet.Format `query:"format" default:"csv" enum:"csv,xlsx,zip"`
}

// Stream is a body that is written as it is read. huma recognises it by this type.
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
func ExportRoutes(a *Router, exports *export.Service) {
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
