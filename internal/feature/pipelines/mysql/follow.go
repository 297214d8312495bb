package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

// MariaDB's mark on the transaction of an XA PREPARE.
const preparedXA = 64

// followed is a table as of the event that is being read.
type followed struct {
	shape *pipeline.Shape
	// copied is where its shape is from: the events before that have an older one.
	copied   pipeline.Position
	decoders []decoder
	// decoded says that rows have been read by its shape, and stopped that it has had a Break.
	decoded, stopped bool
}

// follower turns the binlog's events into a pipeline's.
type follower struct {
	*source
	cursor
	emit    func(pipeline.Event) error
	tables  map[tableName]*followed
	catalog catalogCache

	tx pipeline.Transaction
	// inTransaction says that a transaction has begun, and standalone that it is one statement, with no commit.
	inTransaction, standalone bool
	// prepared says that it is an XA transaction, which may still be rolled back.
	prepared bool
	changed  []*followed
}

func (s *source) Follow(ctx context.Context, subscription pipeline.Subscription, give func(pipeline.Event) error) error {
	f := &follower{source: s, cursor: cursor{subscription.From}, emit: give, tables: map[tableName]*followed{}}
	f.catalog = catalogCache{tables: map[tableName]tableFacts{}, builtIn: map[string]bool{}}
	for _, t := range subscription.Tables {
		f.tables[s.resolve(t.Name)] = &followed{shape: t.Shape, copied: t.Copied}
	}
	return s.streamPastCrashes(ctx, subscription.From, func(name tableName) bool { return f.tables[name] != nil }, func(e *replication.BinlogEvent) (bool, error) {
		if !f.inTransaction {
			f.tx.Position = f.read
		}
		if err := f.advance(e); err != nil {
			return true, err
		}
		was := f.inTransaction
		if err := f.handleEvent(ctx, e); err != nil || f.inTransaction {
			return false, err
		}
		end := pipeline.Event{Kind: pipeline.Commit, Tx: pipeline.Transaction{Position: f.read}}
		if was { // the binlog has whole seconds
			end.Time = time.Unix(int64(e.Header.Timestamp), 0).Add(min(time.Second, time.Since(time.Unix(int64(e.Header.Timestamp), 0))))
		}
		f.prepared, f.changed = false, nil
		return false, give(end)
	})
}

func (f *follower) handleEvent(ctx context.Context, e *replication.BinlogEvent) error {
	switch event := e.Event.(type) {
	case *replication.MariadbGTIDEvent:
		f.inTransaction, f.standalone, f.prepared = true, event.IsStandalone(), event.Flags&preparedXA != 0
	case *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		f.inTransaction, f.standalone = true, true // until a BEGIN
	case *replication.XIDEvent:
		f.inTransaction = false
	case *replication.FormatDescriptionEvent:
		if f.inTransaction { // this event begins a file, and no transaction spans two
			f.inTransaction = false
			return f.handleTornTransaction(ctx)
		}
	case *replication.QueryEvent:
		return f.query(ctx, e.Header, event)
	case *replication.RowsEvent:
		return f.rows(ctx, event)
	case *replication.ExecuteLoadQueryEvent: // of which no table can be told
		return f.stopAll(f.all(), "LOAD DATA was logged as a statement, by a session whose binlog_format is not ROW")
	case *replication.TransactionPayloadEvent:
		for _, inner := range event.Events {
			if err := f.handleEvent(ctx, inner); err != nil {
				return err
			}
		}
	default:
		return f.handleOther(e.Header)
	}
	return nil
}

// metadataEvents are the types of event that only describe the binlog, or the events after them.
var metadataEvents = []replication.EventType{
	replication.ROTATE_EVENT, replication.STOP_EVENT, replication.HEARTBEAT_EVENT,
	replication.HEARTBEAT_LOG_EVENT_V2, replication.TABLE_MAP_EVENT, replication.ROWS_QUERY_EVENT, replication.PREVIOUS_GTIDS_EVENT,
	replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.BEGIN_LOAD_QUERY_EVENT,
	replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT, replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT,
	replication.VIEW_CHANGE_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
	replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT,
}

// handleOther handles an event whose type alone decides its effect.
func (f *follower) handleOther(header *replication.EventHeader) error {
	switch kind := header.EventType; {
	case kind == replication.XA_PREPARE_LOG_EVENT:
		f.inTransaction = false
	case kind == replication.INCIDENT_EVENT:
		return f.stopAll(f.all(), "the server has noted that its binlog lacks changes")
	case !slices.Contains(metadataEvents, kind) && header.Flags&replication.LOG_EVENT_IGNORABLE_F == 0:
		return f.stopAll(f.all(), fmt.Sprintf("the binlog has an event of the type %d, which Sluice does not know, after %s", kind, f.Format(f.tx.Position)))
	}
	return nil
}

func (f *follower) query(ctx context.Context, header *replication.EventHeader, e *replication.QueryEvent) error {
	switch text := string(e.Query); {
	case text == "BEGIN", strings.HasPrefix(text, "XA START"):
		f.inTransaction, f.standalone, f.prepared = true, false, text != "BEGIN"
	case text == "COMMIT":
		f.inTransaction = false
	case strings.HasPrefix(text, "ROLLBACK"):
		f.inTransaction = text != "ROLLBACK"
		return f.stopAll(f.changed, "the binlog has changes of it that may have been rolled back, with those of a table that has no transactions")
	default:
		f.inTransaction = f.inTransaction && !f.standalone
		return f.apply(ctx, header, e)
	}
	return nil
}

// table returns a followed table. It returns nil if the table has stopped, or if its snapshot includes the current transaction.
func (f *follower) table(name tableName) *followed {
	if t := f.tables[name]; t != nil && !t.stopped && f.tx.Position >= t.copied {
		return t
	}
	return nil
}

func (f *follower) all() (tables []*followed) {
	for name := range f.tables {
		if t := f.table(name); t != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

func (f *follower) stopAll(tables []*followed, reason string) error {
	for _, t := range tables {
		if err := f.stop(t, reason); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) stop(t *followed, reason string) error {
	if t.stopped {
		return nil
	}
	t.stopped = true
	return f.emit(pipeline.Event{Kind: pipeline.Break, Tx: pipeline.Transaction{Position: max(f.tx.Position, t.copied)}, Shape: t.shape, Reason: reason})
}

func (f *follower) rows(ctx context.Context, e *replication.RowsEvent) (err error) {
	name := f.nameOf(string(e.Table.Schema), string(e.Table.Table))
	t := f.table(name)
	switch {
	case f.rolledBack[f.tx.Position]:
		return nil
	case f.prepared && f.tables[name] != nil: // even before its snapshot, since the commit may come after that
		return f.stop(f.tables[name], "an XA transaction has changed it, and those are not followed")
	case t == nil:
		return nil
	case e.Type() == replication.EnumRowsEventTypeUnknown || slices.ContainsFunc(e.SkippedColumns, func(skipped []int) bool { return len(skipped) > 0 }):
		return f.stop(t, "a session has logged only parts of its rows, under another binlog_row_image")
	case !fits(e.Table, t.shape):
		return f.stop(t, "its rows in the binlog have other columns than it had when the pipeline began")
	case !slices.Contains(f.changed, t):
		f.changed = append(f.changed, t)
	}
	t.decoded = true
	if err = f.emitRows(ctx, t, e); fault.KindOf(err) == fault.Conflict {
		return f.stop(t, "its rows in the binlog do not fit its types: "+err.Error())
	}
	return err
}

// fits compares the number of columns, and their names if the server logs those.
func fits(logged *replication.TableMapEvent, shape *pipeline.Shape) bool {
	names := logged.ColumnNameString()
	return len(logged.ColumnType) == len(shape.Columns) &&
		(len(names) == 0 || slices.EqualFunc(names, shape.Columns, func(name string, c pipeline.Column) bool { return strings.EqualFold(name, c.Name) }))
}

func (f *follower) emitRows(ctx context.Context, t *followed, e *replication.RowsEvent) (err error) {
	for rows := e.Rows; len(rows) > 0 && err == nil; rows = rows[1:] {
		event := pipeline.Event{Kind: pipeline.Insert, Tx: f.tx, Shape: t.shape}
		switch e.Type() { //nolint:exhaustive // an unknown type has stopped the table
		case replication.EnumRowsEventTypeDelete:
			event.Kind = pipeline.Delete
			event.Old, err = f.decode(ctx, t, rows[0], true)
		case replication.EnumRowsEventTypeUpdate:
			event.Kind = pipeline.Update
			if event.Old, err = f.decode(ctx, t, rows[0], true); err != nil {
				return err
			}
			rows = rows[1:]
			fallthrough
		default:
			event.New, err = f.decode(ctx, t, rows[0], false)
		}
		if err == nil {
			err = f.emit(event)
		}
	}
	return err
}
