package connection

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/resource"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// Database is where users' SQL runs.
type Database interface {
	Dialect() statement.Dialect
	// Borrow takes a session from the pool, in which each statement commits by itself. MySQL gets instants as local times in zone.
	Borrow(ctx context.Context, zone *time.Location) (Session, error)
	// Begin starts a transaction in a session that is as good as new, and from which nothing reaches other work.
	Begin(ctx context.Context, options Transaction) (Session, error)
	// Read passes a page's rows to each, as JSON objects, from a read-only transaction. Times are in the Service's Zone. After an error, the
	// caller must discard the rows.
	Read(ctx context.Context, page Page, each func(object []byte)) error
}

// Transaction has the options of Database.Begin.
type Transaction struct {
	Zone     *time.Location
	ReadOnly bool
	// Statements are all that the transaction will run. Begin refuses them if the server could not run them correctly in Zone.
	Statements []statement.Statement
	// Idle, if set, is how long the server waits for the next statement before it rolls back.
	Idle time.Duration
	// Notice, if set, receives PostgreSQL's notices and warnings.
	Notice func(text string, warning bool)
}

// Session is one connection.
type Session interface {
	// Run runs a statement with a value for each of its Names, and stops it on the server if ctx ends. An error from the server is a
	// *StatementError. each, which may be nil, receives the rows. If each fails, the caller may only call End.
	Run(ctx context.Context, s statement.Statement, args []Arg, each func(Row) error) (Result, error)
	// End rolls back what has not been committed. Call it once.
	End(ctx context.Context)
}

// Arg is a value to bind.
type Arg struct {
	placeholder.Value
	// Loose lets the server infer the value's type from its context, if the server can.
	Loose bool
	// Instant marks an RFC 3339 string as a time in every context. MySQL cannot parse such a string, so it is converted.
	Instant bool
}

// Args returns the values to bind to a script's statement.
func Args(s statement.Statement, values placeholder.Values) []Arg {
	args := make([]Arg, len(s.Names))
	for i, name := range s.Names {
		args[i].Value = values[name]
	}
	return args
}

// Row is a row of a result, valid until the next row arrives. Its cells are text, and nil for NULL.
type Row struct {
	Columns []Column
	Cells   [][]byte
}

// Column describes a column of a result.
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
	// Tag is the command tag, such as UPDATE 3.
	Tag     string
	Written int64
}

// Cause classifies a StatementError.
type Cause int

// The causes.
const (
	Transient Cause = iota // A retry may succeed, as after a deadlock.
	Data                   // The values or the rows are at fault, as with a constraint.
	Syntax
	Rights
	Schema // A table is missing, for example. As with Syntax and Rights, other values would fail too.
)

// StatementError is a server's answer that a statement has failed.
type StatementError struct {
	Err   error
	Cause Cause
	Code  string
	// Lines is the number of the statement's lines before the error's position.
	Lines        int
	Detail, Hint string
}

func (f *StatementError) Error() string { return f.Err.Error() }
func (f *StatementError) Unwrap() error { return f.Err }

// CauseOf classifies an error. Any error that did not come from a server is Transient.
func CauseOf(err error) Cause {
	if failure, ok := errors.AsType[*StatementError](err); ok {
		return failure.Cause
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok { // from a pool that is used without a Session
		return postgresCause(answer)
	}
	return Transient
}

// MarkPermanent marks an error as fault.Invalid unless it is Transient, so that the task is not retried.
func MarkPermanent(err error) error {
	if CauseOf(err) != Transient {
		return fault.Invalid.New("%w", err)
	}
	return err
}

// Query runs a statement that Sluice wrote, and returns its rows, with "" for NULL.
func Query(ctx context.Context, session Session, sql string, args ...Arg) (rows [][]string, err error) {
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

// DialectOf returns the dialect of a Connection or, for "", of Sluice's own database. It refuses a driver that runs no users' SQL.
func DialectOf(ctx context.Context, resources bun.IDB, name string) (statement.Dialect, error) {
	if name == "" {
		return statement.Postgres, nil
	}
	spec, err := Find(ctx, resources, name, Postgres, MySQL)
	if err == nil && spec.Driver == MySQL {
		return statement.MySQL, nil
	}
	return statement.Postgres, err
}

// Parser parses some SQL in a dialect, and returns the names of its parameters.
type Parser func(statement.Dialect) (names []string, err error)

// Check validates the SQL before the driver of the named Connection is known. It refuses only SQL that no dialect accepts, and returns the
// parameters that the first accepting dialect finds.
func (parse Parser) Check(name string) ([]string, error) {
	names, err := parse(statement.Postgres)
	if name == "" || err == nil {
		return names, err
	}
	others, otherErr := parse(statement.MySQL)
	switch {
	case otherErr == nil:
		return others, nil
	case err.Error() == otherErr.Error():
		return nil, err
	}
	return nil, fmt.Errorf("for %s, %w; for %s, %w", statement.Postgres.Name, err, statement.MySQL.Name, otherErr)
}

// Verify parses the SQL in the dialect of the named Connection. It reports problems under nameField and sqlField.
func (parse Parser) Verify(ctx context.Context, tx bun.IDB, name string, c *resource.Checker, nameField, sqlField string) ([]string, error) {
	dialect, err := DialectOf(ctx, tx, name)
	if fault.KindOf(err) == fault.Invalid {
		c.Problem(nameField, "%s", err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names, err := parse(dialect)
	if err != nil {
		c.Problem(sqlField, "for %s, %s", dialect.Name, err)
	}
	return names, nil
}
