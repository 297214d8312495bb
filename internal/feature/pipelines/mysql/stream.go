package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	heartbeatInterval = 10 * time.Second
	// bufferedEvents is how many events a stream reads ahead. An event has 8 KB of rows, or a single larger row.
	bufferedEvents = 16
)

// eventHandler is given each event of a stream, until it is done.
type eventHandler func(*replication.BinlogEvent) (done bool, err error)

// stream gives the binlog's events from a position until handle is done. It decodes the rows only of the tables that are wanted.
func (s *source) stream(ctx context.Context, from pipeline.Position, wanted func(tableName) bool, handle eventHandler) error {
	config, err := s.syncerConfig(ctx)
	if err != nil {
		return err
	}
	config.RowsEventDecodeFunc = func(e *replication.RowsEvent, data []byte) error {
		at, err := e.DecodeHeader(data)
		if err != nil || wanted == nil || !wanted(s.nameOf(string(e.Table.Schema), string(e.Table.Table))) {
			return err
		}
		return e.DecodeData(at, data)
	}
	syncer := replication.NewBinlogSyncer(config)
	defer syncer.Close()
	stream, err := syncer.StartSync(mysql.Position{Name: s.fileOf(from), Pos: offsetOf(from)})
	file, events := startOfFile(from), orderedStream{stream: stream}
	for done := false; err == nil && !done; {
		var e *replication.BinlogEvent
		if e, err = events.next(ctx); err == nil {
			file, err = s.identify(file, e)
		}
		if err == nil {
			done, err = handle(e)
		}
	}
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		switch answer.Code {
		case mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR:
			return fault.Forbidden.New("its user may not read the binlog: grant it REPLICATION SLAVE on *.*")
		case mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG: // a file has been purged meanwhile, or a crash has left half an event in it
			lost := pipeline.Lost("the server cannot send its binlog (%s)", answer.Message)
			if strings.Contains(answer.Message, truncatedMessage) {
				return &truncatedError{error: lost, next: newPosition(uint64(file>>32)+1, firstOffset)}
			}
			return lost
		}
	}
	return err
}

// orderedStream returns a stream's error only after the events that came before it. The library returns whichever it picks first.
type orderedStream struct {
	stream *replication.BinlogStreamer
	left   []*replication.BinlogEvent
	err    error
}

func (o *orderedStream) next(ctx context.Context) (e *replication.BinlogEvent, err error) {
	if o.err == nil {
		if e, o.err = o.stream.GetEvent(ctx); o.err == nil || ctx.Err() != nil {
			return e, o.err
		}
		o.left = o.stream.DumpEvents()
	}
	if len(o.left) == 0 {
		return nil, o.err
	}
	e, o.left = o.left[0], o.left[1:]
	return e, nil
}

func (s *source) syncerConfig(ctx context.Context) (replication.BinlogSyncerConfig, error) {
	// Each reader has an id of its own. MariaDB has one wait for the last of the same id, whose worker may be frozen.
	id := rand.Uint32() | 1<<31 //nolint:gosec // no secret
	config := replication.BinlogSyncerConfig{
		ServerID: id, Flavor: mysql.MySQLFlavor, Host: s.config.Addr, User: s.config.User, Password: s.config.Passwd,
		TimestampStringLocation: time.UTC, RenderJSONAsMySQLText: true, VerifyChecksum: true, DiscardGTIDSet: true,
		HeartbeatPeriod: heartbeatInterval, ReadTimeout: 6 * heartbeatInterval, DisableRetrySync: true, EventCacheCount: bufferedEvents,
		Logger: slog.New(slog.DiscardHandler),
	}
	if s.maria {
		config.Flavor = mysql.MariaDBFlavor
	}
	var err error
	config.TLSConfig, err = s.replicaTLS(ctx)
	return config, err
}

// replicaTLS gives the binlog's connection the TLS that the source's other connections have, or nil if they have none.
func (s *source) replicaTLS(ctx context.Context) (*tls.Config, error) {
	switch s.config.TLSConfig {
	case "true":
		return s.config.TLS.Clone(), nil
	case "false":
		return nil, nil
	case "preferred":
		if cipher, err := queryText(ctx, s.db, `show session status like 'Ssl_cipher'`); len(cipher) == 0 || cipher[0][1] == "" {
			return nil, err
		}
	}
	host, _, _ := net.SplitHostPort(s.config.Addr)                      // it was joined from them
	return &tls.Config{ServerName: host, InsecureSkipVerify: true}, nil //nolint:gosec // as the URL says
}

// cursor is how far the binlog has been read. An event that is sent out of its place has no position, nor have those inside
// a transaction since MariaDB 11.4.
type cursor struct{ read pipeline.Position }

func (c *cursor) advance(e *replication.BinlogEvent) error {
	if rotation, ok := e.Event.(*replication.RotateEvent); ok {
		file, err := numberOf(string(rotation.NextLogName))
		c.read = max(c.read, newPosition(file, uint32(rotation.Position))) //nolint:gosec // it was asked for in 32 bits
		return err
	}
	if kind := e.Header.EventType; kind != replication.HEARTBEAT_EVENT && kind != replication.HEARTBEAT_LOG_EVENT_V2 && e.Header.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0 {
		c.read = max(c.read, newPosition(uint64(c.read>>32), e.Header.LogPos))
	}
	return nil
}

// beginsTransaction reports whether an event is the first of a transaction, or of a statement that stands alone.
func beginsTransaction(e *replication.BinlogEvent) bool {
	switch e.Event.(type) {
	case *replication.MariadbGTIDEvent, *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		return true
	}
	return false
}
