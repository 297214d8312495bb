package spark

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// cleanupTimeout bounds an interrupt or a release, once the caller has stopped waiting.
	cleanupTimeout = 5 * time.Second
	// keepaliveInterval is how soon a vanished server is noticed. gRPC servers disconnect a client that pings more often than every five minutes.
	keepaliveInterval = 6 * time.Minute
)

// session is a Spark Connect session, on a connection of its own.
type session struct {
	address
	conn             *grpc.ClientConn
	id, serverSideID string
}

// dial prepares a session. It sends nothing yet.
func dial(url string) (*session, error) {
	a, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+a.host, grpc.WithTransportCredentials(a.transport()),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveInterval}),
		// A fixed window bounds what waits here for a slow reader. The server bounds a batch, but not a row.
		grpc.WithStaticStreamWindowSize(4<<20), grpc.WithStaticConnWindowSize(4<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return &session{address: a, conn: conn, id: uuid.NewString()}, err
}

// Close releases the session, with its views and whatever still runs in it.
func (s *session) Close(ctx context.Context) {
	s.serverSideID = "" // a release has no such field
	s.cleanUp(ctx, "ReleaseSession", request{})
	_ = s.conn.Close()
}

// cleanUp makes a call that frees something, even after a cancel. If it fails, the server's session time-out has the same effect.
func (s *session) cleanUp(ctx context.Context, method string, r request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_, _ = s.call(ctx, method, r)
}

func (s *session) withSession(r request) request {
	r.SessionID, r.ServerSideID, r.UserContext.UserID, r.ClientType = s.id, s.serverSideID, s.user, s.agent
	return r
}

func (s *session) call(ctx context.Context, method string, r request) (reply, error) {
	in, out, err := messages(method, s.withSession(r))
	if err != nil {
		return reply{}, err
	}
	if err := s.conn.Invoke(metadata.NewOutgoingContext(ctx, s.headers), service+method, in, out); err != nil {
		return reply{}, s.classifyError(ctx, err)
	}
	return decode(out)
}

func (s *session) configure(ctx context.Context, settings ...setting) error {
	var operation configuring
	operation.Set.Pairs = settings
	answer, err := s.call(ctx, "Config", request{Operation: &operation})
	s.serverSideID = answer.ServerSideSessionID
	return err
}

// execute runs a plan to its end, or interrupts it.
func (s *session) execute(ctx context.Context, p *plan, each func(cells [][]byte) error) (err error) {
	operation := uuid.NewString()
	in, out, err := messages("ExecutePlan", s.withSession(request{Plan: p, OperationID: operation}))
	if err != nil {
		return err
	}
	reading, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, s.headers))
	defer func() {
		// Hanging up alone would leave the job running.
		if cancel(); err != nil {
			s.cleanUp(ctx, "Interrupt", request{InterruptType: "INTERRUPT_TYPE_OPERATION_ID", OperationID: operation})
		}
	}()
	stream, err := s.conn.NewStream(reading, &grpc.StreamDesc{ServerStreams: true}, service+"ExecutePlan")
	if err == nil {
		err = stream.SendMsg(in)
	}
	if err != nil && !errors.Is(err, io.EOF) { // which leaves the cause to RecvMsg
		return s.classifyError(ctx, err)
	}
	for {
		if err := stream.RecvMsg(out); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.classifyError(ctx, err)
		}
		if batch := arrowOf(out); len(batch) > 0 {
			if err := eachRow(batch, each); err != nil {
				return err
			}
		}
	}
}

// permanentSQLStates are the classes of SQLSTATE that no retry fixes: not supported, bad data, a bad query, and raise_error.
var permanentSQLStates = []string{"0A", "22", "42", "P0"}

// classifyError gives a failed call's error its fault kind, which decides whether it is retried.
func (s *session) classifyError(ctx context.Context, err error) error {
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
	case len(state) > 2 && slices.Contains(permanentSQLStates, state[:2]):
		return fault.Invalid.New("Spark says: %s", message)
	default: // such as a lost executor, or a file that was replaced under the query
		return fault.Unavailable.New("Spark says: %s", message)
	}
}
