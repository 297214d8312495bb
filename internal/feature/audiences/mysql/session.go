package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/dataset"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	// idleTimeoutSeconds is long because the snapshot is idle while Sluice computes the diff, and a scan waits for PostgreSQL to take its rows.
	idleTimeoutSeconds = 3600
	// queryLabel begins each scan's query, so that the server's process list shows it as Sluice's.
	queryLabel = "/* sluice */ "
	// packetTooLarge is the server's error number for a query that exceeds max_allowed_packet.
	packetTooLarge = 1153
)

// session is one connection. Its pool serves only to open a second connection, which kills the first one's query.
type session struct {
	pool    *sql.DB
	conn    *sql.Conn
	thread  connect.MySQLThread
	version string
	// zone is the run's time zone. fixed is the session's offset, in which the server shows a TIMESTAMP. It is nil if the session uses zone itself.
	zone, fixed *time.Location
}

func login(ctx context.Context, url string) (*session, error) {
	connector, err := connect.MySQLConnector(url)
	if err != nil {
		return nil, err
	}
	s := &session{pool: sql.OpenDB(connector)}
	s.pool.SetMaxIdleConns(0)
	if s.conn, err = s.pool.Conn(ctx); err == nil {
		err = s.conn.QueryRowContext(ctx, `select version() limit 1`).Scan(&s.version)
	}
	if err == nil {
		s.thread, err = connect.MySQLThreadOf(ctx, s.conn)
	}
	if err != nil {
		s.Close(ctx)
		return nil, connect.UnreachableMySQL(err)
	}
	return s, nil
}

func (s *session) isMariaDB() bool { return strings.Contains(s.version, "MariaDB") }

// Close ends the snapshot with its connection.
func (s *session) Close(context.Context) {
	if s.conn != nil {
		_ = s.conn.Close() // nothing was written
	}
	_ = s.pool.Close()
}

// begin overrides each of the server's defaults that could change what a query selects, and takes the snapshot.
func (s *session) begin(ctx context.Context, zone *time.Location) error {
	s.zone, s.fixed = zone, presentOffset(zone)
	settings := fmt.Sprintf(`set time_zone = '%s', sql_auto_is_null = 0, sql_select_limit = 18446744073709551615,
		wait_timeout = cast(greatest(@@wait_timeout, %d) as unsigned),
		net_write_timeout = cast(greatest(@@net_write_timeout, %[2]d) as unsigned)`, s.fixed, idleTimeoutSeconds)
	if s.isMariaDB() {
		// MariaDB's subquery cache ignores letter case, and a long list that MariaDB turns into a table uses no index.
		settings += `, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, default_regex_flags = '',
			optimizer_switch = 'subquery_cache=off', in_predicate_conversion_threshold = 0`
	}
	for _, statement := range []string{
		`set sql_mode = ''`, `set names utf8mb4 collate utf8mb4_bin`, settings,
		`set transaction isolation level repeatable read`, `start transaction with consistent snapshot, read only`,
	} {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return classifyError(ctx, "begin a snapshot", err)
		}
	}
	return nil
}

// stream gives a query's rows as they arrive. Their bytes are valid until the next.
func (s *session) stream(ctx context.Context, table string, query dataset.Compiled, each func([]driver.Value) error) error {
	var refused error
	// Use the driver directly, because database/sql would lock and copy for each row.
	err := s.conn.Raw(func(conn any) error {
		statement, rows, err := execute(ctx, conn, queryLabel+query.Text, query.Args)
		if err != nil {
			return err
		}
		defer statement.Close()
		defer rows.Close()
		values := make([]driver.Value, len(rows.Columns()))
		for err = rows.Next(values); err == nil; err = rows.Next(values) {
			if refused != nil {
				continue // what was already on its way must be read before the next query
			}
			if refused = each(values); refused != nil {
				s.thread.KillQuery(ctx, s.pool)
			}
		}
		return err
	})
	switch {
	case refused != nil:
		return refused
	case err == io.EOF: //nolint:errorlint // only the bare one is the end of the rows
		return nil
	case ctx.Err() != nil:
		s.thread.KillQuery(ctx, s.pool) // the client has hung up
	}
	return classifyError(ctx, "read "+table, err)
}

func execute(ctx context.Context, conn any, text string, args []string) (driver.Stmt, driver.Rows, error) {
	statement, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, text) //nolint:forcetypeassert,errcheck // the client's is one
	if err != nil {
		return nil, nil, err
	}
	bound := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		bound[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, bound) //nolint:forcetypeassert,errcheck // likewise
	if err != nil {
		_ = statement.Close() // the query's error says more
		return nil, nil, err
	}
	return statement, rows, nil
}

// classifyError marks an error as permanent if the server will always refuse the query, and otherwise as transient.
func classifyError(ctx context.Context, doing string, err error) error {
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", doing, ctx.Err())
	case errors.Is(err, mysql.ErrPktTooLarge), refused && refusal.Number == packetTooLarge:
		return fault.Invalid.New("%s: the rule's values are more than max_allowed_packet lets a query hold", doing)
	case !refused:
		return fault.Unavailable.New("%s: the connection was lost: %w", doing, err)
	case !fault.Transient(connection.MarkPermanentMySQL(err)):
		return fault.Invalid.New("%s: %w", doing, err)
	default:
		return fault.Unavailable.New("%s: %w", doing, err)
	}
}
