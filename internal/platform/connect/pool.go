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

// Pool lends out a bounded number of connections, by their shares. Its DB can be handed out at once, and used after Open.
//
// database/sql has one queue for all who wait. So DB keeps no connection of its own: it asks its connector
// for each use, under the user's context, and the connector does the queueing.
type Pool struct {
	*bun.DB
	connector *shareConnector
}

// NewPool returns a pool that has no server yet.
func NewPool() *Pool {
	l := &shareConnector{}
	db := sql.OpenDB(l)
	db.SetMaxIdleConns(0)
	return &Pool{bun.NewDB(db, dialect{pgdialect.New()}), l}
}

// shareConnector is a driver.Connector whose connections are loans.
type shareConnector struct {
	source *sql.DB
	shares *shares
}

func (l *shareConnector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (l *shareConnector) Close() error {
	if l.source == nil { // the pool was never opened
		return nil
	}
	return l.source.Close()
}

func (l *shareConnector) Connect(ctx context.Context) (driver.Conn, error) {
	borrower := trackerOf(ctx)
	leave, err := l.shares.admit(ctx, borrower)
	if err != nil {
		return nil, err
	}
	pooled, err := l.source.Conn(ctx)
	if err != nil {
		leave()
		return nil, err
	}
	lent := &borrowedConn{pooled: pooled, tracker: borrower, release: sync.OnceFunc(leave)}
	if lent.Conn, err = driverConn[*stdlib.Conn](pooled); err != nil {
		return nil, errors.Join(err, lent.Close())
	}
	return lent, nil
}

// driverConn returns the driver's connection under conn. It is used outside Raw, because inside Raw a panic would wait for
// ever for the transaction to end, and a statement through conn would wait for Raw's lock.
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

// borrowedConn is a connection of the source's, until Close gives it back.
type borrowedConn struct {
	*stdlib.Conn
	pooled  *sql.Conn
	tracker *tracker
	release func()
}

func (l *borrowedConn) Close() error {
	defer l.release()
	return l.pooled.Close()
}

func (l *borrowedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := l.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	l.tracker.transactions.Add(1)
	return trackedTx{Tx: tx, tracker: l.tracker, readOnly: options.ReadOnly}, nil
}

// trackedTx tells its job how it has ended.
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

// Pgx calls fn with the pgx connection under conn, inside conn's transaction if it has one. That is the way to COPY,
// and to send large values in binary. Such a transaction must have been begun under a context that cannot end.
func Pgx(conn bun.Conn, fn func(*pgx.Conn) error) error {
	lent, err := driverConn[*borrowedConn](conn.Conn)
	if err != nil {
		return err
	}
	return fn(lent.Conn.Conn())
}

// Aborter returns a function that closes conn's socket and frees its place in the pool. Any goroutine may call that while conn
// is in use, so a user that never gives conn back does not shrink the pool.
func Aborter(conn bun.Conn) (cut func(), err error) {
	lent, err := driverConn[*borrowedConn](conn.Conn)
	if err != nil {
		return nil, err
	}
	socket := lent.Conn.Conn().PgConn().Conn()
	return func() {
		_ = socket.Close() // it may be closed already
		lent.release()
	}, nil
}
