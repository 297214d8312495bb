package mysql

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/pipeline"
)

// MariaDB's mark on the transaction of an XA PREPARE.
const preparedXA = 64

// followed is a table as of the event that is being read.
type followed struct {
	shape *pipeline.Shape
	// copied is where its shape is from: the events before that have an older one.
	copied   pipeline.Position
	decoders []decoder
}

// follower turns the binlog's events into a pipeline's.
type follower struct {
	*source
	cursor
	give   func(pipeline.Event) error
	tables map[tableName]*followed

	tx pipeline.Transaction
	// within says that a transaction has begun, and alone that it is one statement, with no commit.
	within, alone bool
	// prepared says that it may still be rolled back.
	prepared bool
	changed  []*followed
}

func (s *source) Follow(ctx context.Context, subscription pipeline.Subscription, give func(pipeline.Event) error) error {
	f := &follower{source: s, cursor: cursor{subscription.From}, give: give, tables: map[tableName]*followed{}}
	for _, t := range subscription.Tables {
		f.tables[s.resolve(t.Name)] = &followed{shape: t.Shape, copied: t.Copied}
	}
	return s.stream(ctx, subscription.From, func(name tableName) bool { return f.tables[name] != nil }, func(e *replication.BinlogEvent) (bool, error) {
		if !f.within {
			f.tx.Position = f.read
		}
		if err := f.pass(e); err != nil {
			return true, err
		}
		was := f.within
		if err := f.take(ctx, e); err != nil || f.within {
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

func (f *follower) take(ctx context.Context, e *replication.BinlogEvent) error {
	switch event := e.Event.(type) {
	case *replication.MariadbGTIDEvent:
		f.within, f.alone, f.prepared = true, event.IsStandalone(), event.Flags&preparedXA != 0
	case *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		f.within, f.alone = true, true // until a BEGIN
	case *replication.XIDEvent:
		f.within = false
	case *replication.QueryEvent:
		return f.query(ctx, event)
	case *replication.RowsEvent:
		return f.rows(ctx, event)
	case *replication.ExecuteLoadQueryEvent: // of which no table can be told
		return f.breakAll(f.all(), "LOAD DATA was logged as a statement, by a session whose binlog_format is not ROW")
	case *replication.TransactionPayloadEvent:
		for _, inner := range event.Events {
			if err := f.take(ctx, inner); err != nil {
				return err
			}
		}
	default:
		f.within = f.within && e.Header.EventType != replication.XA_PREPARE_LOG_EVENT
		if e.Header.EventType == replication.INCIDENT_EVENT {
			return f.breakAll(f.all(), "the server has noted that its binlog lacks changes")
		}
	}
	return nil
}

func (f *follower) query(ctx context.Context, e *replication.QueryEvent) error {
	switch text := string(e.Query); {
	case text == "BEGIN", strings.HasPrefix(text, "XA START"):
		f.within, f.alone, f.prepared = true, false, text != "BEGIN"
	case text == "COMMIT":
		f.within = false
	case strings.HasPrefix(text, "ROLLBACK"):
		f.within = text != "ROLLBACK"
		return f.breakAll(f.changed, "the binlog has changes of it that may have been rolled back, with those of a table that has no transactions")
	default:
		f.within = f.within && !f.alone
		return f.statement(ctx, string(e.Schema), text)
	}
	return nil
}

// table returns nil for one that is not followed, or not yet.
func (f *follower) table(name tableName) *followed {
	if t := f.tables[name]; t != nil && f.tx.Position >= t.copied {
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

func (f *follower) breakAll(tables []*followed, reason string) error {
	for _, t := range tables {
		if err := f.stop(t, reason); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) stop(t *followed, reason string) error {
	t.copied = 1<<64 - 1
	return f.give(pipeline.Event{Kind: pipeline.Break, Tx: f.tx, Shape: t.shape, Reason: reason})
}

func (f *follower) rows(ctx context.Context, e *replication.RowsEvent) (err error) {
	t := f.table(f.nameOf(string(e.Table.Schema), string(e.Table.Table)))
	switch {
	case t == nil:
		return nil
	case f.prepared:
		return f.stop(t, "an XA transaction has changed it, and those are not followed")
	case e.Type() == replication.EnumRowsEventTypeUnknown || slices.ContainsFunc(e.SkippedColumns, func(skipped []int) bool { return len(skipped) > 0 }):
		return f.stop(t, "a session has logged only parts of its rows, under another binlog_row_image")
	case len(e.Table.ColumnType) != len(t.shape.Columns):
		return f.stop(t, "its rows in the binlog have other columns than it had when the pipeline began")
	case !slices.Contains(f.changed, t):
		f.changed = append(f.changed, t)
	}
	for rows := e.Rows; len(rows) > 0 && err == nil; rows = rows[1:] {
		event := pipeline.Event{Kind: pipeline.Insert, Tx: f.tx, Shape: t.shape}
		switch e.Type() { //nolint:exhaustive // see above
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
			err = f.give(event)
		}
	}
	return err
}
