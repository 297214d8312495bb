package spark

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

const (
	// How long an interrupt or a release may take, once the caller has stopped waiting.
	partingTimeout = 5 * time.Second
	// A server that has vanished is noticed after this. gRPC's servers hang up on pings less than five minutes apart.
	pingEvery = 6 * time.Minute
)

// session is one of Spark Connect's, on a connection of its own.
type session struct {
	address
	conn             *grpc.ClientConn
	id, serverSideID string
}

// dial sends nothing yet.
func dial(url string) (*session, error) {
	a, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+a.host, grpc.WithTransportCredentials(a.transport()),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery}),
		// A fixed window bounds what waits here for a slow reader. The server bounds a batch, but not a row.
		grpc.WithStaticStreamWindowSize(4<<20), grpc.WithStaticConnWindowSize(4<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return &session{address: a, conn: conn, id: uuid.NewString()}, err
}

// close releases the session, with its views and whatever still runs in it.
func (s *session) close(ctx context.Context) {
	s.serverSideID = "" // a release has no such field
	s.part(ctx, "ReleaseSession", request{})
	_ = s.conn.Close()
}

// part makes a call that tidies up, even after a cancel. If it fails, the server's own timeout for sessions does the same.
func (s *session) part(ctx context.Context, method string, r request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	_, _ = s.call(ctx, method, r)
}

func (s *session) signed(r request) request {
	r.SessionID, r.ServerSideID, r.UserContext.UserID, r.ClientType = s.id, s.serverSideID, s.user, s.agent
	return r
}

func (s *session) call(ctx context.Context, method string, r request) (reply, error) {
	in, out, err := messages(method, s.signed(r))
	if err != nil {
		return reply{}, err
	}
	if err := s.conn.Invoke(metadata.NewOutgoingContext(ctx, s.headers), service+method, in, out); err != nil {
		return reply{}, s.explain(ctx, err)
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
	in, out, err := messages("ExecutePlan", s.signed(request{Plan: p, OperationID: operation}))
	if err != nil {
		return err
	}
	reading, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, s.headers))
	defer func() {
		// Hanging up alone would leave the job running.
		if cancel(); err != nil {
			s.part(ctx, "Interrupt", request{InterruptType: "INTERRUPT_TYPE_OPERATION_ID", OperationID: operation})
		}
	}()
	stream, err := s.conn.NewStream(reading, &grpc.StreamDesc{ServerStreams: true}, service+"ExecutePlan")
	if err == nil {
		err = stream.SendMsg(in)
	}
	if err != nil && !errors.Is(err, io.EOF) { // which leaves the cause to RecvMsg
		return s.explain(ctx, err)
	}
	for {
		if err := stream.RecvMsg(out); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.explain(ctx, err)
		}
		if batch := arrowOf(out); len(batch) > 0 {
			if err := eachRow(batch, each); err != nil {
				return err
			}
		}
	}
}
