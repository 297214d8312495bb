package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	mysqlerr "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/internal/platform/timing"
)

const (
	// How long the owner's writes may queue behind the lock that MySQL needs.
	lockTimeoutSeconds = 2
	pollInterval       = 20 * time.Millisecond
)

type snapshot struct {
	*source
	conn   *sql.Conn
	thread connect.MySQLThread
	mark   pipeline.Mark
}

func (s *source) Snapshot(ctx context.Context, tables []*pipeline.Shape, logged bool) (_ pipeline.Snapshot, err error) {
	snap := &snapshot{source: s}
	if snap.conn, err = s.db.Conn(ctx); err != nil {
		return nil, err
	}
	snap.thread, err = connect.MySQLThreadOf(ctx, snap.conn)
	switch {
	case err != nil:
	case !logged:
		err = snap.begin(ctx, tables)
	case s.maria:
		err = snap.beginMarked(ctx, tables)
	default:
		err = snap.beginLocked(ctx, tables)
	}
	if err != nil {
		snap.Close(ctx)
		return nil, err
	}
	return snap, nil
}

func (s *snapshot) begin(ctx context.Context, tables []*pipeline.Shape) error {
	for _, statement := range []string{
		`rollback`, `set wait_timeout = 3600`, `set session transaction isolation level repeatable read`, `start transaction with consistent snapshot, read only`,
	} {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return s.hold(ctx, tables)
}

// hold keeps the tables from being altered or truncated, after which the snapshot could not read them.
func (s *snapshot) hold(ctx context.Context, tables []*pipeline.Shape) error {
	for _, t := range tables {
		if _, err := queryText(ctx, s.conn, `select 1 from `+s.resolve(t.Name).String()+` limit 0`); err != nil {
			return err
		}
	}
	return nil
}

// beginMarked begins a snapshot and asks MariaDB for its position. A transaction is in the binlog before it is visible, so
// the snapshot is begun again until it reaches the position at which the binlog ended before.
func (s *snapshot) beginMarked(ctx context.Context, tables []*pipeline.Shape) error {
	if err := s.awaitPrepared(ctx); err != nil {
		return err
	}
	end, err := s.End(ctx)
	for err == nil {
		var status [][]string
		if err = s.begin(ctx, tables); err == nil {
			status, err = queryText(ctx, s.conn, `show session status where variable_name in ('binlog_snapshot_file', 'binlog_snapshot_position')`)
		}
		if err == nil {
			s.mark.Before, err = positionOf(status[0][1], status[1][1])
		}
		if err != nil || s.mark.Before >= end {
			break
		}
		err = timing.Sleep(ctx, pollInterval)
	}
	return err
}

// awaitPrepared waits for the XA transactions that are prepared now. Their rows may be in a part of the binlog that is never
// read, so the snapshot must have them. On MySQL, locking the tables waits for them.
func (s *snapshot) awaitPrepared(ctx context.Context) error {
	const list, xid = `xa recover format = 'SQL'`, 3
	waiting, err := queryText(ctx, s.conn, list)
	for deadline := time.Now().Add(lockTimeoutSeconds * time.Second); err == nil && len(waiting) > 0; {
		if time.Now().After(deadline) {
			return fmt.Errorf("the XA transaction %s is prepared, and a copy could miss its rows: commit it or roll it back", waiting[0][xid])
		}
		var prepared [][]string
		if err = timing.Sleep(ctx, pollInterval); err == nil {
			prepared, err = queryText(ctx, s.conn, list)
		}
		waiting = slices.DeleteFunc(prepared, func(row []string) bool {
			return !slices.ContainsFunc(waiting, func(earlier []string) bool { return earlier[xid] == row[xid] })
		})
	}
	return err
}

// beginLocked begins a snapshot while it blocks the tables' writers, since MySQL does not report a snapshot's position.
func (s *snapshot) beginLocked(ctx context.Context, tables []*pipeline.Shape) error {
	locker, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(locker) // which unlocks
	locks := make([]string, len(tables))
	for i, t := range tables {
		locks[i] = s.resolve(t.Name).String() + " read"
	}
	// The server ends the locker's session soon, should this worker freeze.
	timeouts := fmt.Sprintf(`set lock_wait_timeout = %d, wait_timeout = %[1]d`, lockTimeoutSeconds)
	for _, statement := range []string{timeouts, `lock tables ` + strings.Join(locks, ", ")} {
		if _, err := locker.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("lock the tables for a moment: %w", connection.MarkPermanentMySQL(err))
		}
	}
	if err := s.begin(ctx, nil); err != nil {
		return err
	}
	if s.mark.Before, err = s.End(ctx); err != nil {
		return err
	}
	if _, err := locker.ExecContext(ctx, `unlock tables`); err != nil {
		return fmt.Errorf("the lock was lost before the snapshot had its position: %w", err)
	}
	return s.hold(ctx, tables)
}

// checkLocking locks nothing: the server looks at the privilege before it looks for the table.
func (s *source) checkLocking(ctx context.Context, schema string) error {
	_, err := s.db.ExecContext(ctx, `lock tables `+tableName{schema, s.slot}.String()+` read`)
	if refusedWith(err, mysqlerr.ER_DBACCESS_DENIED_ERROR) {
		return fault.Forbidden.New("its user may not lock a table, as a snapshot does for a moment: grant it LOCK TABLES on %s.*", connect.Backticks(schema))
	}
	return nil
}

// discard closes a connection, where Close would leave it to the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (s *snapshot) Mark() pipeline.Mark { return s.mark }

func (s *snapshot) Close(context.Context) { discard(s.conn) }

func (s *snapshot) Read(ctx context.Context, from pipeline.Selection, ordered bool, after []string, give func([]byte) error) error {
	spellings := make([]func([]byte) []byte, len(from.Columns))
	for i, c := range from.Columns {
		spellings[i] = parseColumnType(c.Native).spelling()
	}
	var line []byte
	query, args := s.query(from, ordered, after)
	err := forEachRow(ctx, s.conn, query, args, func(cells []sql.RawBytes) error {
		line = line[:0]
		for i, cell := range cells {
			if cell != nil {
				cell = spellings[i](cell)
			}
			line = append(pipeline.AppendField(line, cell), '\t')
		}
		line[len(line)-1] = '\n'
		return give(line)
	})
	if ctx.Err() != nil {
		s.thread.Kill(ctx, s.db) // or it would go on sorting for a closed socket
	}
	return err
}

// query builds the SELECT of a snapshot. It always has a parameter, because only a prepared statement returns all digits of floats.
func (s *snapshot) query(from pipeline.Selection, ordered bool, after []string) (string, []any) {
	var columns []string
	for _, c := range from.Columns {
		columns = append(columns, c.Name)
	}
	relation := from.Shape.Subquery()
	if from.Shape.Query == "" {
		relation = s.resolve(from.Shape.Name).String()
	}
	query, args := `select `+list(columns, ", ", "")+` from `+relation+` where ?`, []any{1}
	if from.Having != nil {
		query += ` and (` + list(from.Having, " or ", " is not null") + `)`
	}
	if condition, values := afterKey(from.Shape, after); condition != "" {
		query, args = query+` and (`+condition+`)`, append(args, values...)
	}
	if ordered {
		query += ` order by ` + list(from.Shape.Key, ", ", "")
	}
	return query, args
}

func list(names []string, between, suffix string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = connect.Backticks(name) + suffix
	}
	return strings.Join(quoted, between)
}

// afterKey returns the condition for the rows after a key, or "" if the table must be read from its start. It compares column
// by column, since a comparison of rows uses no index.
func afterKey(shape *pipeline.Shape, after []string) (condition string, args []any) {
	var (
		cases, equal []string
		earlier      []any
	)
	for i, text := range after {
		name := connect.Backticks(shape.Key[i])
		expression, value := parseColumnType(shape.Columns[shape.Index(shape.Key[i])].Native).parameter(text)
		if expression == "" {
			return "", nil
		}
		earlier = append(earlier, value)
		cases, args = append(cases, strings.Join(append(slices.Clone(equal), name+" > "+expression), " and ")), append(args, earlier...)
		equal = append(equal, name+" = "+expression)
	}
	return strings.Join(cases, " or "), args
}
