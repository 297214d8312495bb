package graphs

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
	"github.com/sluice/sluice/internal/shell/api"
)

// signedCall leaves the body unread, since its signature is checked as it streams.
type signedCall struct {
	ID        string `header:"webhook-id"`
	Timestamp string `header:"webhook-timestamp"`
	Signature string `header:"webhook-signature"`
	call      extraction.Call
}

func (s *signedCall) Resolve(ctx huma.Context) []error {
	request, _ := humago.Unwrap(ctx)
	s.call = extraction.Call{Header: request.Header, Body: request.Body, Length: request.ContentLength}
	return nil
}

func (a routes) callbacks() {
	a.callback("status", "Tell of a graph task: {external_task_id, status, error}", a.Extractions.Status)
	a.callback("extract", "Hand in results: {external_task_id, records, part, last}", a.Extractions.Results)
}

func (a routes) callback(name, summary string, operation func(context.Context, extraction.Call) (*extraction.Receipt, error)) {
	route := api.Route{ID: "callback-" + name, Pattern: "POST /callback/" + name, Summary: summary}
	api.AddSigned(a.Router, route, "For extractors. It needs their Standard Webhooks signature, and no token.",
		func(ctx context.Context, in *signedCall) (*extraction.Receipt, error) {
			return operation(ctx, in.call)
		})
}
