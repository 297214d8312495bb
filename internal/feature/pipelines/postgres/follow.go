package postgres

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

const (
	statusInterval     = 500 * time.Millisecond
	finalStatusTimeout = time.Second
)

func (s *source) dialLog(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.pool.Config().ConnConfig.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	return pgconn.ConnectConfig(ctx, config)
}

func (s *source) Confirm(position pipeline.Position) { s.confirmed.Store(uint64(position)) }

func (s *source) Follow(ctx context.Context, subscription pipeline.Subscription, each func(pipeline.Event) error) error {
	if err := s.evict(ctx); err != nil {
		return err
	}
	conn, err := s.dialLog(ctx)
	if err != nil {
		return connection.Unreachable(err)
	}
	defer connect.Hangup(ctx, conn)
	err = pglogrepl.StartReplication(ctx, conn, s.slot, pglogrepl.LSN(subscription.From), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{`proto_version '1'`, `publication_names '` + s.slot + `'`},
	})
	if err != nil {
		return err
	}
	s.Confirm(subscription.From)
	defer s.sendFinalStatus(ctx, conn)
	return s.receive(ctx, conn, newDecoder(s, subscription, each))
}

// receive reads under the socket's deadline, since watching a context for each message would cost more than decoding it.
func (s *source) receive(ctx context.Context, conn *pgconn.PgConn, d *decoder) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Conn().SetReadDeadline(time.Now()) })()
	for due := (time.Time{}); ctx.Err() == nil; {
		if now := time.Now(); !now.Before(due) {
			due = now.Add(statusInterval)
			if err := errors.Join(s.sendStatus(ctx, conn), conn.Conn().SetReadDeadline(due)); err != nil {
				return err
			}
		}
		message, err := conn.ReceiveMessage(context.Background()) //nolint:contextcheck // see above
		switch m := message.(type) {
		case *pgproto3.CopyData:
			err = d.handleMessage(ctx, m.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server is shutting down")
		case nil:
			if pgconn.Timeout(err) {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// sendStatus asks for an answer, which says how far the server has read.
func (s *source) sendStatus(ctx context.Context, conn *pgconn.PgConn) error {
	return pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(s.confirmed.Load()), ReplyRequested: true})
}

// sendFinalStatus confirms the last position, and waits until the server has read it. If that fails, the server only keeps its
// log until the next run.
func (s *source) sendFinalStatus(ctx context.Context, conn *pgconn.PgConn) {
	if conn.IsClosed() || conn.Conn().SetDeadline(time.Now().Add(finalStatusTimeout)) != nil || s.sendStatus(ctx, conn) != nil {
		return
	}
	_, _ = pglogrepl.SendStandbyCopyDone(ctx, conn)
}

func (d *decoder) handleMessage(ctx context.Context, data []byte) error {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil || d.within {
			return err
		}
		return d.each(pipeline.Event{Kind: pipeline.Commit, Tx: pipeline.Transaction{Position: pipeline.Position(alive.ServerWALEnd)}})
	}
	entry, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(bytes.Clone(entry.WALData)) // the values share its memory
	if err != nil {
		return err
	}
	return d.decode(ctx, message)
}
