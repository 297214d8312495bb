// Package mysql is MySQL or MariaDB as the source of a pipeline: a consistent read for snapshots, and the binlog for the log.
//
// It keeps nothing on the server. The binlog names no columns unless the server is set up for it, so a table's shape is the
// savepoint's, carried on by the statements that the binlog has.
//
// A statement is read as the server read it, under the settings of its session. It is passed over only if it is known to leave
// the followed tables alone. Otherwise its change is applied, or each table that it may concern stops.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
)

// poolSize is the most connections that a source has for queries. A snapshot on MySQL needs three at once: its own, one that
// locks the tables, and one that asks for the position. Each stream of the binlog has a connection outside the pool.
const poolSize = 4

type source struct {
	db     *sql.DB
	config *mysql.Config
	slot   string
	maria  bool
	// server is part of each table's ID.
	server string
	// uuid is MySQL's server_uuid, which a server that is restored from a backup makes anew. MariaDB has none.
	uuid string
	// ignoresCase says that the names of tables are not case-sensitive.
	ignoresCase bool
	// binlogBase is the name of the binlog's files without their number, once it is known.
	binlogBase string
	files      binlogFiles

	// Only Follow uses these. They outlast one call, since it is called again after each copy.
	charsets map[uint16]string
	ahead    lookahead
	// rolledBack has the positions of the transactions that Follow has found cut short by a crash.
	rolledBack map[pipeline.Position]bool
}

// Open implements pipeline.Opener.
func Open(ctx context.Context, url, slot string) (pipeline.Source, error) {
	s := &source{slot: slot, charsets: map[uint16]string{}, rolledBack: map[pipeline.Position]bool{}}
	connector, err := connect.MySQLConnector(url, mysql.Charset("utf8mb4", ""), s.configure)
	if err != nil {
		return nil, err
	}
	s.db = sql.OpenDB(connector)
	s.db.SetMaxOpenConns(poolSize)
	s.files.headers = map[pipeline.Position]fileHeader{}
	err = s.db.QueryRowContext(ctx, `select version() like '%MariaDB%', concat('server ', @@server_id), @@lower_case_table_names <> 0`).
		Scan(&s.maria, &s.server, &s.ignoresCase)
	if err == nil && !s.maria {
		err = s.db.QueryRowContext(ctx, `select @@server_uuid`).Scan(&s.uuid)
	}
	if err != nil {
		s.Close(ctx)
		return nil, connect.UnreachableMySQL(err)
	}
	return s, nil
}

// configure sets the session's variables, and keeps the config for the binlog's connection.
func (s *source) configure(config *mysql.Config) error {
	s.config = config
	config.Params = map[string]string{
		"net_write_timeout": "3600", // a snapshot is read only as fast as the target takes it
		// The server's own defaults for these would change what is read.
		"time_zone": "'+00:00'", "sql_quote_show_create": "1", "sql_select_limit": "18446744073709551615", "autocommit": "1",
		"sql_mode": "replace(replace(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', ''), 'EMPTY_STRING_IS_NULL', '')",
	}
	return nil
}

func (s *source) Close(context.Context) { _ = s.db.Close() } // nothing was written

// The binlog is kept for a time, whoever reads it.
func (*source) Confirm(pipeline.Position)               {}
func (*source) Retained(context.Context) (int64, error) { return 0, nil }
func (*source) Release(context.Context) error           { return nil }

// refusedWith reports whether the server has answered with one of some errors.
func refusedWith(err error, numbers ...uint16) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, answer.Number)
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// queryText returns a result as text, with "" for NULL.
func queryText(ctx context.Context, db querier, query string) (all [][]string, err error) {
	err = forEachRow(ctx, db, query, nil, func(cells []sql.RawBytes) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		all = append(all, row)
		return nil
	})
	return all, err
}

func forEachRow(ctx context.Context, db querier, query string, args []any, fn func([]sql.RawBytes) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return connection.MarkPermanentMySQL(err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	cells, into := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range cells {
		into[i] = &cells[i]
	}
	for err == nil && rows.Next() {
		for i := range cells {
			cells[i] = nil // a number would be written over the driver's own buffer
		}
		if err = rows.Scan(into...); err == nil {
			err = fn(cells)
		}
	}
	return errors.Join(err, connection.MarkPermanentMySQL(rows.Err()))
}

// tableName is a table's name as the server knows it.
type tableName struct{ schema, table string }

func (s *source) nameOf(schema, table string) tableName {
	if s.ignoresCase {
		return tableName{strings.ToLower(schema), strings.ToLower(table)}
	}
	return tableName{schema, table}
}

// resolve parses a table's name as a spec gives it.
func (s *source) resolve(name string) tableName {
	if schema, table, found := strings.Cut(name, "."); found {
		return s.nameOf(schema, table)
	}
	return s.nameOf(s.config.DBName, name)
}

// database is the name that stands for all of a table's database.
func (n tableName) database() tableName { return tableName{schema: n.schema} }

func (n tableName) String() string {
	return connect.Backticks(n.schema) + "." + connect.Backticks(n.table)
}
