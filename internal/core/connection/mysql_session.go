package connection

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

type mysqlSession struct {
	database *mysqlDatabase
	conn     *sql.Conn
	thread   *thread
	zone     *time.Location
	borrowed bool
	// checked is set if Begin has checked all the statements, so that no query of the catalogue comes between two of them.
	checked bool
	// tainted keeps the connection from going back to the pool.
	tainted bool
	// needsSetup makes the next borrower set the connection up again, because a procedure may have changed its settings.
	needsSetup bool
}

// changesQuoting reports whether a part of sql_mode makes the server read quotes differently from statement.MySQL.
func changesQuoting(mode string) bool {
	return slices.Contains([]string{"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}, mode)
}

func (m *mysqlSession) setUp(ctx context.Context) (err error) {
	if !m.thread.ready {
		if m.thread.MySQLThread, err = connect.MySQLThreadOf(ctx, m.conn); err != nil {
			return err
		}
		var modes string
		if err := m.conn.QueryRowContext(ctx, `select @@sql_mode limit 1`).Scan(&modes); err != nil {
			return err
		}
		modes = strings.Join(slices.DeleteFunc(strings.Split(modes, ","), func(mode string) bool {
			return changesQuoting(mode) || mode == "EMPTY_STRING_IS_NULL" // which would change a bound value
		}), ",")
		// Autocommit is off, because under it a killed statement may still commit, with the partial result of an interrupted function.
		if _, err := m.conn.ExecContext(ctx, `set names utf8mb4, autocommit = 0, completion_type = 0, sql_mode = ?`, modes); err != nil {
			return err
		}
		if _, err := m.conn.ExecContext(ctx, `rollback`); err != nil { // the server's own settings may have begun a transaction
			return err
		}
		m.thread.ready = true
	}
	now := time.Now().In(m.zone)
	offset := now.Format("-07:00")
	if m.thread.zone == m.zone.String()+offset {
		return nil
	}
	m.thread.zone, m.thread.offset = m.zone.String()+offset, nil
	if _, err = m.conn.ExecContext(ctx, `set time_zone = ?`, m.zone.String()); !IsUnknownZone(err) {
		return err
	}
	// Few servers have their zone tables loaded. The others get the zone's present offset, and checkZone refuses what needs more.
	_, seconds := now.Zone()
	m.thread.offset = time.FixedZone(offset, seconds)
	if _, err = m.conn.ExecContext(ctx, `set time_zone = ?`, offset); !IsUnknownZone(err) {
		return err
	}
	return fault.Invalid.New("the server knows neither the zone %s nor its offset %s: load its time zone tables", m.zone, offset)
}

func (m *mysqlSession) End(context.Context) {
	if m.needsSetup {
		*m.thread = thread{}
	}
	if m.tainted {
		_ = m.conn.Raw(func(any) error { return driver.ErrBadConn }) // which has the pool close it
	}
	_ = m.conn.Close() // it may be closed already
}

func (m *mysqlSession) Run(ctx context.Context, s statement.Statement, args []Arg, each func(Row) error) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if m.tainted { // what it has left uncommitted must not go with this statement's commit
		return Result{}, mysqlError(driver.ErrBadConn)
	}
	irreversible, err := m.check(ctx, s)
	if err != nil {
		m.tainted = true // a new connection finds zone tables that have been loaded since
		return Result{}, err
	}
	text, values, err := bindMySQL(s, args, m.zone)
	if err != nil {
		return Result{}, &StatementError{Err: err, Cause: Data}
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	killed, running := make(chan struct{}), m.thread.MySQLThread
	stopKill := context.AfterFunc(ctx, func() {
		defer close(killed)
		running.Kill(ctx, m.database.unpooled)
	})
	var result Result
	if s.Returns {
		result, err = m.query(ctx, abort, s, text, values, each)
	} else {
		result, err = m.exec(ctx, s, text, values)
	}
	err = m.afterStatement(ctx, s, mysqlError(err))
	// The driver may have seen the end of ctx before AfterFunc has.
	if stopped := stopKill(); !stopped {
		m.tainted = true
		<-killed
	} else if err != nil && ctx.Err() != nil {
		m.tainted = true
		running.Kill(ctx, m.database.unpooled)
	}
	if err != nil && m.tainted && irreversible != "" && CauseOf(err) == Transient {
		return Result{}, interruptedError(err, irreversible)
	}
	if isReadOnlyServer(err) { // after a failover, only a new connection reaches the new primary
		m.tainted = true
		m.database.closeIdle()
	}
	return result, err
}

func (m *mysqlSession) exec(ctx context.Context, s statement.Statement, text string, values []any) (Result, error) {
	done, err := m.conn.ExecContext(ctx, text, values...)
	if err != nil {
		return Result{}, err
	}
	written, err := done.RowsAffected()
	return Result{fmt.Sprint(strings.ToUpper(s.Verb), " ", written), written}, err
}

// query runs a statement that returns rows. It reads every result to its end, because Close would do that while ignoring ctx.
func (m *mysqlSession) query(ctx context.Context, abort func(), s statement.Statement, text string, values []any, each func(Row) error) (Result, error) {
	rows, err := m.conn.QueryContext(ctx, text, values...)
	if err != nil {
		return Result{}, err
	}
	defer rows.Close()
	result, count := Result{Tag: strings.ToUpper(s.Verb)}, int64(0)
	for more := true; more; more = rows.NextResultSet() {
		var reader *mysqlReader
		for ; rows.Next(); count++ {
			if each == nil {
				continue
			}
			if reader == nil {
				reader, err = newMySQLReader(rows, m.thread.offset, m.zone)
			}
			if err == nil {
				err = reader.read(rows, each)
			}
			if err != nil {
				abort()
				return Result{}, err
			}
		}
	}
	if slices.Contains([]string{"insert", "update", "delete", "replace"}, s.Verb) { // with RETURNING
		result.Written = count
	}
	if count > 0 || s.Verb == "select" {
		result.Tag += fmt.Sprint(" ", count)
	}
	return result, rows.Err()
}

// afterStatement commits or rolls back the statement of a borrowed session. In a script, it refuses a change of settings under which the later
// statements would be misread.
func (m *mysqlSession) afterStatement(ctx context.Context, s statement.Statement, failed error) error {
	m.needsSetup = m.needsSetup || s.Commits
	switch {
	case m.borrowed && failed != nil:
		_, err := m.conn.ExecContext(ctx, `rollback`)
		if m.tainted = m.tainted || err != nil; !m.tainted && RollbackIncomplete(ctx, m) {
			return &StatementError{Cause: Data, Err: fmt.Errorf("%w; what it wrote to a table without transactions, such as MyISAM's, could not be rolled back", failed)}
		}
	case m.borrowed:
		_, err := m.conn.ExecContext(ctx, `commit`)
		m.tainted = m.tainted || err != nil
		return mysqlError(err)
	case failed == nil && (s.Verb == "set" || s.Verb == "execute"):
		var modes, charset string
		if err := m.conn.QueryRowContext(ctx, `select @@sql_mode, @@character_set_client`).Scan(&modes, &charset); err != nil {
			return mysqlError(err)
		}
		if outline := statement.OutlineOf(s.SQL); outline.SetsZone && outline.OwnZone {
			m.thread.offset = nil
		}
		if slices.ContainsFunc(strings.Split(modes, ","), changesQuoting) {
			return &StatementError{Cause: Syntax, Err: errors.New("sql_mode cannot have ANSI_QUOTES or NO_BACKSLASH_ESCAPES: the SQL was split without them")}
		}
		if !strings.HasPrefix(charset, "utf8") {
			return &StatementError{Cause: Syntax, Err: fmt.Errorf("the client's character set cannot be %s: the SQL and its values are UTF-8", charset)}
		}
	}
	return failed
}
