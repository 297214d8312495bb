package connect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

// Pool is a bounded pool of connections to Sluice's own database, divided into shares. Its DB can be given to services at once, and
// used after Open.
//
// database/sql has a single queue for all who wait for a connection. So DB keeps no connections itself. It asks a shareConnector
// for each use, under the user's context, and that queues the user in the right share.
type Pool struct {
	*bun.DB
	connector *shareConnector
}

// NewPool returns a pool that has no server yet.
func NewPool() *Pool {
	connector := &shareConnector{}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0)
	return &Pool{bun.NewDB(db, dialect{pgdialect.New()}), connector}
}

// shareConnector is a driver.Connector that waits for a place in a share, and then borrows a connection from source.
type shareConnector struct {
	source *sql.DB
	shares *shares
}

func (c *shareConnector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (c *shareConnector) Close() error {
	if c.source == nil { // the pool was never opened
		return nil
	}
	return c.source.Close()
}

func (c *shareConnector) Connect(ctx context.Context) (driver.Conn, error) {
	tracker := trackerOf(ctx)
	release, err := c.shares.admit(ctx, tracker)
	if err != nil {
		return nil, err
	}
	pooled, err := c.source.Conn(ctx)
	if err != nil {
		release()
		return nil, err
	}
	borrowed := &borrowedConn{pooled: pooled, tracker: tracker, release: sync.OnceFunc(release)}
	if borrowed.Conn, err = driverConn[*stdlib.Conn](pooled); err != nil {
		return nil, errors.Join(err, borrowed.Close())
	}
	return borrowed, nil
}

// driverConn returns the driver's connection under conn, for use outside Raw. Inside Raw, a panic would wait for ever for the
// transaction to end, and a statement through conn would wait for Raw's lock.
func driverConn[T any](conn *sql.Conn) (inner T, err error) {
	err = conn.Raw(func(raw any) error {
		var ok bool
		if inner, ok = raw.(T); !ok {
			return fmt.Errorf("the database connection is a %T, not a %T", raw, inner)
		}
		return nil
	})
	return inner, err
}

// borrowedConn is a connection of the source pool. Close gives it back, and frees its place in the share.
type borrowedConn struct {
	*stdlib.Conn
	pooled  *sql.Conn
	tracker *tracker
	release func()
}

func (b *borrowedConn) Close() error {
	defer b.release()
	return b.pooled.Close()
}

func (b *borrowedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := b.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	b.tracker.transactions.Add(1)
	return trackedTx{Tx: tx, tracker: b.tracker, readOnly: options.ReadOnly}, nil
}

// trackedTx tells its tracker when it ends, and whether it may have committed.
type trackedTx struct {
	driver.Tx
	tracker  *tracker
	readOnly bool
}

func (tx trackedTx) Commit() error {
	defer tx.tracker.transactions.Add(-1)
	err := tx.Tx.Commit()
	if !tx.readOnly && (err == nil || Unconfirmed(err)) {
		tx.tracker.committed.Store(true)
	}
	return err
}

func (tx trackedTx) Rollback() error {
	defer tx.tracker.transactions.Add(-1)
	return tx.Tx.Rollback()
}

// Unconfirmed reports whether a statement that failed with err may have committed all the same, because the connection
// ended before the server's answer came.
func Unconfirmed(err error) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.SeverityUnlocalized != "ERROR"
	}
	return err != nil && !errors.Is(err, pgx.ErrTxCommitRollback)
}

// Pgx calls fn with the pgx connection under conn, inside conn's transaction if it has one. Use it for COPY, and to send large
// values in binary. The transaction must have been begun under a context that cannot end, or database/sql could roll it back while
// fn runs.
func Pgx(conn bun.Conn, fn func(*pgx.Conn) error) error {
	borrowed, err := driverConn[*borrowedConn](conn.Conn)
	if err != nil {
		return err
	}
	return fn(borrowed.Conn.Conn())
}

// Aborter returns a function that closes conn's socket and frees its place in the pool. Any goroutine may call that function while
// conn is in use, so that a user who never gives conn back does not shrink the pool.
func Aborter(conn bun.Conn) (abort func(), err error) {
	borrowed, err := driverConn[*borrowedConn](conn.Conn)
	if err != nil {
		return nil, err
	}
	socket := borrowed.Conn.Conn().PgConn().Conn()
	return func() {
		_ = socket.Close() // it may be closed already
		borrowed.release()
	}, nil
}

// SendBatch runs a batch in one round trip, and has each connection parse each of its statements once.
func SendBatch(ctx context.Context, conn *pgx.Conn, batch *pgx.Batch) error {
	for _, queued := range batch.QueuedQueries {
		if _, err := conn.Prepare(ctx, queued.SQL, queued.SQL); err != nil {
			return err
		}
	}
	return conn.SendBatch(ctx, batch).Close()
}
