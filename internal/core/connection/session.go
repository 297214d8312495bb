package connection

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Database is where users' SQL runs.
type Database interface {
	Dialect() statement.Dialect
	// Borrow takes a session from the pool, for statements that are each committed by themselves. A server that has
	// no type for instants gets them as the time in that zone.
	Borrow(ctx context.Context, zone *time.Location) (Session, error)
	// Begin starts a transaction in a session that is as good as new, and from which nothing reaches other work.
	Begin(ctx context.Context, options Transaction) (Session, error)
	// Read gives a page's rows, each as a JSON object, from a transaction that cannot write. Times are in the Service's Zone.
	// After an error, the rows that it has given must be discarded.
	Read(ctx context.Context, page Page, each func(object []byte)) error
}

// Transaction says how one is to run.
type Transaction struct {
	Zone     *time.Location
	ReadOnly bool
	// Statements are those that it will run. Begin refuses them where the server could not run them rightly in Zone.
	Statements []statement.Statement
	// Idle, if set, is how long the server waits for the next statement before it rolls back.
	Idle time.Duration
	// Notice, if set, gets what PostgreSQL says besides its answers.
	Notice func(text string, warning bool)
}

// Session is one connection.
type Session interface {
	// Run runs a statement with a value for each of its names, and stops it on the server if ctx ends. The server's
	// own errors are a *StatementError. each, which may be nil, gets the rows: after an error of its, only End is left.
	Run(ctx context.Context, s statement.Statement, args []Arg, each func(Row) error) (Result, error)
	// End rolls back what has not been committed. Call it once.
	End(ctx context.Context)
}

// Arg is a value to bind.
type Arg struct {
	placeholder.Value
	// Loose leaves the type to the value's place, where a server can tell that.
	Loose bool
	// Instant marks a string in RFC 3339 as a time wherever it stands, for a server that cannot read one.
	Instant bool
}

// Args are the values of a script's statement.
func Args(s statement.Statement, values placeholder.Values) []Arg {
	args := make([]Arg, len(s.Names))
	for i, name := range s.Names {
		args[i].Value = values[name]
	}
	return args
}

// Row is good until the next one comes. Its cells are text, and nil for NULL.
type Row struct {
	Columns []Column
	Cells   [][]byte
}

// Column is one of a result's.
type Column struct {
	Name string
	Type placeholder.Type
	// Timed is set for a string that is a date with a time of day.
	Timed bool
	// Binary and JSON are set for MySQL's strings of those kinds.
	Binary, JSON bool
}

// Result is what a statement did.
type Result struct {
	// Tag is such as UPDATE 3.
	Tag     string
	Written int64
}

// Cause is what a StatementError is down to.
type Cause int

// The causes.
const (
	Circumstance Cause = iota // such as a deadlock: it may be gone on the next try
	Data                      // the values or the rows, as with a constraint
	Syntax
	Rights
	Schema // such as a missing table: like Syntax and Rights, it is the same whatever the values
)

// StatementError is a server's answer that a statement has failed.
type StatementError struct {
	Err   error
	Cause Cause
	Code  string
	// Lines is how many of the statement's come before the fault.
	Lines        int
	Detail, Hint string
}

func (f *StatementError) Error() string { return f.Err.Error() }
func (f *StatementError) Unwrap() error { return f.Err }

// CauseOf takes an error that is no server's answer for a Circumstance.
func CauseOf(err error) Cause {
	if failure, ok := errors.AsType[*StatementError](err); ok {
		return failure.Cause
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok { // from a pool that is used without a Session
		return postgresCause(answer)
	}
	return Circumstance
}

// Blame marks as fault.Invalid the errors that are the statement's own, and would come again.
func Blame(err error) error {
	if CauseOf(err) != Circumstance {
		return fault.Invalid.New("%w", err)
	}
	return err
}

// Ask runs a statement of Sluice's own, and returns its rows, with "" for NULL.
func Ask(ctx context.Context, session Session, sql string, args ...Arg) (rows [][]string, err error) {
	_, err = session.Run(ctx, statement.Statement{SQL: sql, Returns: true}, args, func(row Row) error {
		cells := make([]string, len(row.Cells))
		for i, cell := range row.Cells {
			cells[i] = string(cell)
		}
		rows = append(rows, cells)
		return nil
	})
	return rows, err
}

// DatabaseForRun is Database for the SQL of a run, of which thousands may start together. On Sluice's own database, it relies on
// a check of the role that is less than roleCheckInterval old.
func (s *Service) DatabaseForRun(ctx context.Context, resources bun.IDB, name, sql string) (Database, error) {
	role := s.checked.Load()
	if name != "" || role == nil || time.Since(role.began) > roleCheckInterval {
		return s.Database(ctx, resources, name, sql)
	}
	own, err := s.ownAs(ctx, role, statement.NamesIn(sql), false)
	if err != nil {
		return nil, err
	}
	return own, nil
}

// Database returns that of a Connection or, for "", Sluice's own under the users' role, which is granted what sql names.
// resources is where to look the name up.
func (s *Service) Database(ctx context.Context, resources bun.IDB, name, sql string) (Database, error) {
	if name == "" {
		own, err := s.own(ctx, statement.NamesIn(sql), false)
		if err != nil {
			return nil, err
		}
		return own, nil
	}
	dialect, err := DialectOf(ctx, resources, name)
	if err != nil {
		return nil, err
	}
	if dialect == statement.MySQL {
		return s.mysql(ctx, resources, name)
	}
	pool, err := s.Postgres(ctx, resources, name)
	if err != nil {
		return nil, err
	}
	return postgresDatabase{pool}, nil
}
