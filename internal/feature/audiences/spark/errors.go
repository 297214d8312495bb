package spark

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/internal/platform/fault"
)

// The classes of SQLSTATE that no retry mends: not supported, bad data, a bad query, and raise_error.
var lasting = []string{"0A", "22", "42", "P0"}

// explain gives a failed call its kind.
func (s *session) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.Unavailable.New("waiting for Spark at %s: %w", s.host, ctx.Err())
	}
	failure := status.Convert(err)
	message, _, _ := strings.Cut(failure.Message(), "\n") // a plan or a stack follows
	var class, state string
	for _, detail := range failure.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			class, state = info.GetMetadata()["errorClass"], info.GetMetadata()["sqlState"]
		}
	}
	switch code := failure.Code(); {
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return fault.Forbidden.New("the token in the URL is wrong or missing: Spark at %s says: %s", s.host, message)
	case code == codes.Unimplemented:
		return fault.Private(fault.Invalid.New("%s is not a Spark Connect server: %s", s.host, message))
	case code == codes.Unavailable:
		return fault.Unavailable.New("no answer from Spark at %s: %s", s.host, message)
	case class == "TABLE_OR_VIEW_NOT_FOUND" || class == "SCHEMA_NOT_FOUND" || class == "PATH_NOT_FOUND":
		return fault.NotFound.New("Spark says: %s", message)
	case len(state) > 2 && slices.Contains(lasting, state[:2]):
		return fault.Invalid.New("Spark says: %s", message)
	default: // such as a lost executor, or a file that was replaced under the query
		return fault.Unavailable.New("Spark says: %s", message)
	}
}
