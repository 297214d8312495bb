package connection

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
)

type postgresDatabase struct{ pool *pgxpool.Pool }

func (postgresDatabase) Dialect() statement.Dialect { return statement.Postgres }

func (p postgresDatabase) Borrow(ctx context.Context, _ *time.Location) (Session, error) {
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return postgresSession{conn.Conn().PgConn(), conn}, nil
}

func (p postgresDatabase) Begin(ctx context.Context, options Transaction) (Session, error) {
	conn, err := pgconn.ConnectConfig(ctx, p.sessionConfig(options))
	if err != nil {
		return nil, err
	}
	session := postgresSession{conn: conn}
	if err := conn.Exec(ctx, options.begin()).Close(); err != nil {
		session.End(ctx)
		return nil, err
	}
	return session, nil
}

// sessionConfig returns the config of a session outside the pool.
func (p postgresDatabase) sessionConfig(options Transaction) *pgconn.Config {
	config := p.pool.Config().ConnConfig.Config.Copy()
	if options.Notice != nil {
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
			options.Notice(n.Severity+": "+n.Message, n.SeverityUnlocalized == "WARNING")
		}
	}
	config.RuntimeParams["timezone"], config.RuntimeParams["datestyle"] = options.Zone.String(), "ISO"
	config.RuntimeParams["standard_conforming_strings"] = "on" // The statements were split under this setting.
	return config
}

// begin returns the statements that start the transaction on PostgreSQL.
func (t Transaction) begin() string {
	begin := `begin`
	if t.ReadOnly {
		begin += ` read only`
	}
	if t.Idle > 0 {
		begin += fmt.Sprintf(`; set local idle_in_transaction_session_timeout = %d`, t.Idle.Milliseconds())
	}
	return begin
}

type postgresSession struct {
	conn     *pgconn.PgConn
	borrowed *pgxpool.Conn
}

func (p postgresSession) End(ctx context.Context) {
	if p.borrowed != nil {
		p.borrowed.Release()
		return
	}
	connect.Hangup(ctx, p.conn)
}

func (p postgresSession) Run(ctx context.Context, s statement.Statement, args []Arg, each func(Row) error) (Result, error) {
	texts, types := make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		if !arg.Null {
			texts[i], types[i] = append([]byte{}, arg.Text...), postgresType(arg)
		}
	}
	result := p.conn.ExecParams(ctx, s.SQL, texts, types, nil, nil)
	var columns []Column
	for result.NextRow() {
		if columns == nil {
			columns = postgresColumns(result.FieldDescriptions())
		}
		if each == nil {
			break // Close discards the remaining rows.
		}
		if err := each(Row{columns, result.Values()}); err != nil {
			return Result{}, err
		}
	}
	tag, err := result.Close()
	done := Result{Tag: tag.String()}
	if columns == nil || !tag.Select() { // CREATE TABLE AS is a SELECT that returns nothing
		done.Written = tag.RowsAffected()
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		text := []rune(s.SQL)
		lines := strings.Count(string(text[:min(len(text), int(answer.Position))]), "\n")
		err = &StatementError{Err: err, Cause: postgresCause(answer), Code: answer.Code, Lines: lines, Detail: answer.Detail, Hint: answer.Hint}
	}
	return done, err
}

// postgresType returns the type that a value would have as a literal. It is 0 for text, whose type the server infers from its context.
func postgresType(arg Arg) uint32 {
	switch n, err := strconv.ParseInt(arg.Text, 10, 64); {
	case arg.Loose:
	case arg.Type == placeholder.Number && err != nil:
		return pgtype.NumericOID
	case arg.Type == placeholder.Number && (n < math.MinInt32 || n > math.MaxInt32):
		return pgtype.Int8OID
	case arg.Type == placeholder.Number:
		return pgtype.Int4OID
	case arg.Type == placeholder.Boolean:
		return pgtype.BoolOID
	case arg.Type == placeholder.Date:
		return pgtype.DateOID
	}
	return 0
}

func postgresColumns(fields []pgconn.FieldDescription) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{Name: field.Name, Type: placeholder.String}
		switch field.DataTypeOID {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID:
			columns[i].Type = placeholder.Number
		case pgtype.BoolOID:
			columns[i].Type = placeholder.Boolean
		case pgtype.DateOID:
			columns[i].Type = placeholder.Date
		case pgtype.TimestampOID, pgtype.TimestamptzOID:
			columns[i].Timed = true
		}
	}
	return columns
}

func postgresCause(answer *pgconn.PgError) Cause {
	switch code := answer.Code; {
	case answer.SeverityUnlocalized == "FATAL": // the session was ended, as after a freeze
		return Transient
	case pgerrcode.IsConnectionException(code), pgerrcode.IsTransactionRollback(code), pgerrcode.IsInsufficientResources(code),
		pgerrcode.IsOperatorIntervention(code), code == pgerrcode.LockNotAvailable, code == pgerrcode.ReadOnlySQLTransaction:
		return Transient
	case !pgerrcode.IsSyntaxErrororAccessRuleViolation(code), answer.Routine == "ExecWithCheckOptions": // a row policy
		return Data
	case code == pgerrcode.SyntaxError:
		return Syntax
	case code == pgerrcode.InsufficientPrivilege:
		return Rights
	}
	return Schema
}
