package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sluice/sluice/internal/feature/graphs/extraction"
)

// Routes under this path take a signature in place of a token.
const callbackPath = "/api/callback/"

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

func (a *api) callbacks() {
	a.callback("status", "Tell of a graph task: {external_task_id, status, error}", a.Extractions.Status)
	a.callback("extract", "Hand in results: {external_task_id, records, part, last}", a.Extractions.Results)
}

func (a *api) callback(name, summary string, operation func(context.Context, extraction.Call) (*extraction.Receipt, error)) {
	huma.Register(a.huma, huma.Operation{
		OperationID: "callback-" + name, Method: http.MethodPost, Path: callbackPath + name, Summary: summary, Tags: []string{"callback"},
		Description: "For extractors. It needs their Standard Webhooks signature, and no token.", Security: []map[string][]string{{}},
	}, func(ctx context.Context, in *signedCall) (*output[*extraction.Receipt], error) {
		receipt, err := operation(ctx, in.call)
		if err == nil {
			return &output[*extraction.Receipt]{receipt}, nil
		}
		return nil, a.problem(ctx, route{pattern: "POST " + strings.TrimPrefix(callbackPath, "/api") + name}, err)
	})
}
