package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

type snapshot struct {
	conn *pgxpool.Conn
	mark pipeline.Mark
	// yielded says that yieldToWaiters has ended the session, and stopWatching ends yieldToWaiters.
	yielded      atomic.Bool
	stopWatching func()
}

// How long a statement at the source may wait for a snapshot's locks.
const yieldInterval = 500 * time.Millisecond

func (s *source) Snapshot(ctx context.Context, tables []*pipeline.Shape, logged bool) (_ pipeline.Snapshot, err error) {
	if logged {
		if err := errors.Join(s.evict(ctx), s.awaitWriters(ctx, tables)); err != nil {
			return nil, err
		}
	}
	// A table that was truncated or rewritten after the snapshot would look empty in it.
	lockable, err := queryColumn[string](ctx, s, `
		select oid::regclass::text from pg_class where oid = any ($1::text[]::oid[]) and relkind in ('r', 'p') and has_table_privilege(oid, 'select')`,
		idsOf(tables))
	if err != nil {
		return nil, err
	}
	begin := `begin isolation level repeatable read read only`
	if logged {
		begin += `; set local application_name = ` + s.slot
	}
	if len(lockable) > 0 {
		// It lets go and tries again before PostgreSQL would look for a deadlock, and perhaps end the owner's transaction for it.
		begin += `; set local lock_timeout = '200ms'; lock table ` + strings.Join(lockable, ", ") + ` in access share mode; set local lock_timeout = default`
	}
	snap := &snapshot{stopWatching: func() {}}
	if snap.conn, err = s.pool.Acquire(ctx); err != nil {
		return nil, err
	}
	err = pollUntil(ctx, func() (bool, error) {
		_, err := snap.conn.Exec(ctx, begin)
		if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == pgerrcode.LockNotAvailable {
			_, err = snap.conn.Exec(ctx, `rollback`)
			return false, err
		}
		return true, err
	})
	if err == nil {
		snap.mark, err = currentMark(ctx, snap.conn.Conn())
	}
	var pid uint32 // behind a pooler, the one that the login announced is made up
	if err == nil && logged {
		err = snap.conn.QueryRow(ctx, `select pg_current_wal_insert_lsn() - '0/0', pg_backend_pid()`).Scan(&snap.mark.Before, &pid)
	}
	if err == nil && logged {
		// This flushes the log. After a crash, new transactions would otherwise take positions and ids that the mark covers.
		_, err = s.End(ctx)
	}
	if err != nil {
		snap.Close(ctx)
		return nil, err
	}
	if logged { // only such a copy can go on under a later snapshot
		watching, cancel := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() { s.yieldToWaiters(watching, snap, pid) })
		snap.stopWatching = func() { cancel(); watcher.Wait() }
	}
	return snap, nil
}

// yieldToWaiters ends a snapshot's session once a statement waits for one of its tables. The application's queries would queue behind that
// statement for as long as the copy takes.
func (s *source) yieldToWaiters(ctx context.Context, snap *snapshot, pid uint32) {
	tick := time.NewTicker(yieldInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		var blocking bool
		err := s.pool.QueryRow(ctx, `
			select exists (select from pg_locks where not granted and locktype = 'relation' and $1 = any (pg_blocking_pids(pid)))`, pid).Scan(&blocking)
		if err == nil && blocking { // after an error, the next tick asks again
			snap.yielded.Store(true)
			_ = s.exec(ctx, `select pg_terminate_backend($1)`, pid)
		}
	}
}

// currentMark returns the Mark of a connection's snapshot, without its position.
func currentMark(ctx context.Context, conn *pgx.Conn) (mark pipeline.Mark, err error) {
	var (
		horizon uint64
		open    []uint64
	)
	err = conn.QueryRow(ctx, `select pg_snapshot_xmax(s)::text::int8, array(select pg_snapshot_xip(s)::text::int8) from pg_current_snapshot() s`).
		Scan(&horizon, &open)
	mark.Horizon = uint32(horizon) // the log has ids without their epoch
	for _, id := range open {
		mark.Open = append(mark.Open, uint32(id)) //nolint:gosec // as above
	}
	return mark, err
}

// awaitWriters waits for the transactions that are changing those tables. The log would not give what they wrote before
// the table was published, nor one whose commit it has passed but that is not visible yet.
func (s *source) awaitWriters(ctx context.Context, tables []*pipeline.Shape) error {
	const writers = `
		select distinct virtualtransaction from pg_locks
		where database = (select oid from pg_database where datname = current_database()) and granted and mode = 'RowExclusiveLock' and relation in (
			select tree.oid from unnest($1::text[]::oid[]) c (oid), lateral (` + descendants + `) tree)
			and ($2::text[] is null or virtualtransaction = any ($2))`
	var waited []string
	err := pollUntil(ctx, func() (_ bool, err error) {
		waited, err = queryColumn[string](ctx, s, writers, idsOf(tables), waited)
		return len(waited) == 0, err
	})
	if err != nil {
		return err
	}
	// Before 15.13, decoding one of those could leave a table cached as unpublished. Any change to the publication clears that.
	if err := s.touchPublication(ctx); err != nil && fault.Transient(err) {
		return err
	}
	return nil // it is somebody else's
}

func (s *snapshot) Mark() pipeline.Mark { return s.mark }

func (s *snapshot) Close(ctx context.Context) {
	s.stopWatching()
	if s.yielded.Load() { // the session may be about to end, and must not return to the pool
		connect.Hangup(ctx, s.conn.Conn().PgConn())
	}
	_, _ = s.conn.Exec(ctx, `rollback`) // the pool closes one that is still in a transaction
	s.conn.Release()
}

func (s *snapshot) Read(ctx context.Context, from pipeline.Selection, ordered bool, after []string, each func([]byte) error) (err error) {
	defer func() {
		if err != nil && s.yielded.Load() {
			err = pipeline.ErrYielded
		}
	}()
	where, err := conditionOf(ctx, s.conn.Conn(), from.Subset)
	if err != nil {
		return err
	}
	key := connect.QuoteNames(from.Shape.Key)
	if after != nil {
		where += " and (" + key + ") > (" + list(after, connect.QuoteText) + ")"
	}
	if ordered {
		where += " order by " + key
	}
	return copyOut(ctx, s.conn.Conn(), from, where, each)
}

func list[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

// relationOf is the SQL for a table or a query. It refuses a table in which another column has taken the name of one of those
// given: that one may be excluded.
func relationOf(ctx context.Context, conn *pgx.Conn, shape *pipeline.Shape, columns []pipeline.Column) (string, error) {
	if shape.Query != "" {
		return shape.Subquery(), nil
	}
	var (
		relation string
		numbers  map[string]int
	)
	err := conn.QueryRow(ctx, `
		select $1::text::oid::regclass::text, json_object_agg(attname, attnum) from pg_attribute where attrelid = $1::text::oid`, shape.ID).
		Scan(&relation, &numbers)
	if err != nil {
		return "", err
	}
	for _, c := range columns {
		if c.Number != 0 && numbers[c.Name] != c.Number {
			return "", fault.Conflict.New("its column %s has been dropped or renamed", c.Name)
		}
	}
	return relation, nil
}

func copyOut(ctx context.Context, conn *pgx.Conn, from pipeline.Selection, where string, each func([]byte) error) error {
	relation, err := relationOf(ctx, conn, from.Shape, from.Columns)
	if err != nil {
		return err
	}
	columns := list(from.Columns, func(c pipeline.Column) string { return connect.QuoteName(c.Name) })
	var own error
	_, err = conn.PgConn().CopyTo(ctx, lineWriter(func(line []byte) error { own = each(line); return own }),
		`copy (select `+columns+` from `+relation+` where `+where+`) to stdout`)
	if own != nil {
		return own
	}
	return pipeline.Blame(err)
}

// lineWriter passes each write on as one row. COPY's protocol has one message for each row.
type lineWriter func([]byte) error

func (each lineWriter) Write(line []byte) (int, error) { return len(line), each(line) }
