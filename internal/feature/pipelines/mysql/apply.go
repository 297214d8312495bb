package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/fault"
)

const cannotFollow = "this cannot be followed: "

// apply gives the events for a statement that the binlog has as text. Each table that the statement may concern stops, unless
// the change can be followed.
func (f *follower) apply(ctx context.Context, header *replication.EventHeader, e *replication.QueryEvent) error {
	st, err := f.interpret(ctx, e)
	if err != nil || st.effect == harmless || st.effect == undefines {
		return err
	} else if st.effect == writes {
		return f.applyWrite(ctx, st)
	}
	for name := range f.tables {
		t, reason := f.table(name), ""
		switch {
		case t == nil, !st.concerns(name) && !among(st.possibleTables, name):
		case !st.understood():
			reason = fmt.Sprintf("it may have been changed by a statement that Sluice does not understand, after %s: %s", f.Format(f.tx.Position), st)
		case st.effect == breaks, st.effect == removes, !st.concerns(name):
			reason = cannotFollow + st.String()
		case e.ErrorCode != 0:
			reason = "this has failed half-way: " + st.String()
		case header.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0:
			reason = "this may have been meant for a temporary table of the same name: " + st.String()
		case st.effect == truncates:
			err = f.emit(pipeline.Event{Kind: pipeline.Truncate, Tx: f.tx, Shape: t.shape})
		default:
			reason, err = f.alter(ctx, t, st)
		}
		if err == nil && reason != "" {
			err = f.stop(t, reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alter applies an ALTER TABLE to a table's shape, or returns why it cannot.
func (f *follower) alter(ctx context.Context, t *followed, st statement) (reason string, err error) {
	name, change := st.tables[0], st.alteration
	if change.columns == nil && !change.dropsIndex {
		return "", nil
	}
	// The types of new columns are taken from the table as it is now.
	now, err := f.Describe(ctx, t.shape.Name)
	if fault.KindOf(err) == fault.NotFound {
		return "it has been dropped or renamed", nil
	} else if err != nil {
		return "", err
	}
	_, primary, err := f.keyOf(ctx, name)
	if err == nil {
		err = f.lookAhead(ctx)
	}
	if err != nil {
		return "", err
	}
	if later := f.changedLater(subject{name: name, effect: breaks}, subject{name: name, effect: removes}); later != "" {
		return cannotFollow + later, nil
	}
	current := f.changedLater(subject{name: name, effect: alters}) == ""
	if change.dropsIndex && !primary && !current {
		return "it has no primary key, and may have been without its unique key for a time: " + st.String(), nil
	}
	for _, c := range change.columns {
		if i := indexOf(t.shape.Columns, c.from); i >= 0 && c.defined && f.defined(c.to, now).Native != t.shape.Columns[i].Native {
			return cannotFollow + st.String(), nil
		}
	}
	columns, consistent := f.columnsAfter(t, change.columns, now)
	// A shape that does not fit the statement was described after it, as under a startAt in the past.
	if !consistent && (t.decoded || !current) || current && !slices.EqualFunc(columns, now.Columns, sameName) {
		return "its columns are not those that follow from this: " + st.String(), nil
	}
	later := *t.shape
	later.Columns = columns
	t.shape, t.decoders = &later, nil
	return "", f.emit(pipeline.Event{Kind: pipeline.Alter, Tx: f.tx, Shape: t.shape})
}

// columnsAfter makes the changes in the server's order: first it drops and renames, and then it adds.
// consistent is false if the server would have refused one of them for the table's known shape.
func (f *follower) columnsAfter(t *followed, changes []columnChange, now *pipeline.Shape) (columns []pipeline.Column, consistent bool) {
	for _, column := range t.shape.Columns {
		column.Was = ""
		if i := slices.IndexFunc(changes, func(c columnChange) bool { return strings.EqualFold(c.from, column.Name) }); i >= 0 {
			column.Was, column.Name = column.Name, changes[i].to
		}
		if column.Name != "" {
			columns = append(columns, column)
		}
	}
	consistent = true
	for _, c := range changes {
		switch place := indexOf(columns, c.after) + 1; {
		case c.from != "":
			consistent = consistent && (c.conditional || indexOf(t.shape.Columns, c.from) >= 0)
		case indexOf(columns, c.to) >= 0:
			consistent = consistent && c.conditional
		case c.first, c.after != "":
			columns, consistent = slices.Insert(columns, place, f.defined(c.to, now)), consistent && (c.first || place > 0)
		default:
			columns = append(columns, f.defined(c.to, now))
		}
	}
	return columns, consistent
}

// defined returns a column that the present statement defines, from the table as it is now.
func (f *follower) defined(name string, now *pipeline.Shape) pipeline.Column {
	gone := f.changedLater(subject{name: f.resolve(now.Name), effect: alters, column: strings.ToLower(name)})
	if i := indexOf(now.Columns, name); i >= 0 && gone == "" {
		return now.Columns[i]
	}
	return pipeline.Column{Name: name, Unfit: "it has been dropped or renamed since"}
}

// indexOf finds a column as the server does, in any letter case.
func indexOf(columns []pipeline.Column, name string) int {
	return slices.IndexFunc(columns, func(c pipeline.Column) bool { return strings.EqualFold(c.Name, name) })
}

func sameName(a, b pipeline.Column) bool { return a.Name == b.Name }
