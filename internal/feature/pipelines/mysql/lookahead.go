package mysql

import (
	"context"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
)

// lookahead knows what DDL the binlog has between the event that is being followed and its end. The server's catalogue only
// tells how things are now, so it holds for an earlier event only where no DDL has come in between.
type lookahead struct {
	// The binlog has been searched between these positions.
	from, to pipeline.Position
	// last has the last statement that has changed each subject.
	last map[subject]laterDDL
	// unread has the statements that were not understood, by their positions.
	unread map[pipeline.Position]statement
}

// subject is a kind of change to a table or a whole database.
type subject struct {
	name   tableName
	effect effect
	// column, if it is set, is one that the change drops or renames.
	column string
}

type laterDDL struct {
	position pipeline.Position
	quoted   string
}

// lookAhead searches the binlog up to its present end. Call it after reading the catalogue, so that it finds all DDL that the
// catalogue shows. Each part of the binlog is searched once.
func (f *follower) lookAhead(ctx context.Context) error {
	if here := f.tx.Position; here < f.ahead.from || here >= f.ahead.to {
		f.ahead = lookahead{from: here, to: here, last: map[subject]laterDDL{}, unread: map[pipeline.Position]statement{}}
	}
	end, err := f.End(ctx)
	if err != nil || end <= max(f.ahead.to, f.read) {
		return err
	}
	c := cursor{f.ahead.to}
	began := c.read
	err = f.streamPastCrashes(ctx, c.read, nil, func(e *replication.BinlogEvent) (bool, error) {
		if beginsTransaction(e) {
			began = c.read
		}
		if query, ok := e.Event.(*replication.QueryEvent); ok && !controlsTransaction(string(query.Query)) {
			st, err := f.interpret(ctx, query)
			if err != nil {
				return true, err
			}
			f.ahead.note(st, began)
		}
		err := c.advance(e)
		return c.read >= end, err
	})
	if err == nil {
		f.ahead.to = end
	}
	return err
}

func controlsTransaction(text string) bool {
	return text == "BEGIN" || text == "COMMIT" || strings.HasPrefix(text, "XA START") || strings.HasPrefix(text, "ROLLBACK")
}

func (l *lookahead) note(st statement, position pipeline.Position) {
	if st.effect == harmless || st.effect == truncates || st.effect == writes {
		return
	}
	if !st.understood() {
		l.unread[position] = st
		return
	}
	ddl := laterDDL{position, st.String()}
	for _, name := range st.tables {
		l.last[subject{name: name, effect: st.effect}] = ddl
		for _, c := range st.alteration.columns {
			l.last[subject{name: name, effect: alters, column: strings.ToLower(c.from)}] = ddl
		}
	}
}

// changedLater returns a statement after the present one that changes one of some subjects, or "".
func (f *follower) changedLater(subjects ...subject) string {
	for _, s := range subjects {
		if ddl := f.ahead.last[s]; ddl.position > f.tx.Position {
			return ddl.quoted
		}
	}
	return ""
}

// removedLater returns a statement after the present one that may have removed a table, a view or their triggers, or "".
func (f *follower) removedLater(name tableName) string {
	for position, st := range f.ahead.unread {
		if position > f.tx.Position && st.concerns(name) {
			return st.String()
		}
	}
	return f.changedLater(subject{name: name, effect: removes}, subject{name: name.database(), effect: removes},
		subject{name: name, effect: undefines}, subject{name: name.database(), effect: undefines})
}
