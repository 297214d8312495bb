package engine

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/models"
)

// Tx is a transaction that may create and change tasks. Their messages are sent or removed once it has committed.
type Tx struct {
	bun.Tx

	engine       *Engine
	conn         bun.Conn
	skipDispatch bool // leave new tasks undispatched
	outbox       []message
	cancelled    models.Counters // the waiting tasks that it has ended, by type
	stale        []staleMessages // the messages of those tasks
	deferred     pgx.Batch       // see atEnd
	completedRun string          // the run whose last task the deferred statements have ended
}

// brokenError is the error of a transaction whose connection was lost, which is not the fault of the work in it.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

// InTx runs fn in a transaction.
func (e *Engine) InTx(ctx context.Context, fn func(context.Context, *Tx) error) error {
	tx, err := e.transact(ctx, fn)
	if err != nil {
		return err
	}
	for taskType, n := range tx.cancelled {
		e.metrics.tasks.WithLabelValues(e.typeLabel(taskType), cancelledOutcome).Add(float64(n))
	}
	e.trySend(ctx, tx.outbox)
	e.tryPurge(ctx, tx.stale)
	return nil
}

func (e *Engine) transact(ctx context.Context, fn func(context.Context, *Tx) error) (*Tx, error) {
	ctx = connect.TrackTransactions(ctx)
	conn, err := e.db.Conn(ctx)
	if err != nil {
		return nil, brokenError{err}
	}
	defer conn.Close()
	cut, err := connect.Aborter(conn)
	if err != nil {
		return nil, err
	}
	defer cutAfter(ctx, cut)()
	// Under a context that can end, database/sql would roll back from another goroutine, in the middle of a COPY.
	inner, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, brokenError{err}
	}
	defer inner.Rollback() //nolint:errcheck // for a panic; it does nothing once the transaction has ended
	tx := &Tx{Tx: inner, engine: e, conn: conn, cancelled: models.Counters{}}
	if err = fn(ctx, tx); err == nil {
		if err = inner.Commit(); err == nil {
			return tx, nil
		}
	}
	if closed(conn) {
		return nil, brokenError{err}
	}
	return nil, err
}

func closed(conn bun.Conn) bool {
	gone := true
	_ = connect.Pgx(conn, func(conn *pgx.Conn) error { gone = conn.IsClosed(); return nil }) // it fails if it is gone
	return gone
}

// cutAfter cuts a connection that is still in use a while after ctx has ended. BEGIN, COMMIT and ROLLBACK do not heed
// ctx, and a cut connection may never answer them.
func cutAfter(ctx context.Context, cut func()) (release func()) {
	released := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-released:
		case <-time.After(abandonTimeout):
			cut()
		}
	})
	return func() { stop(); close(released) }
}

// Try runs fn so that, if it fails, it leaves nothing behind and the transaction goes on. failure is fn's own error.
func (tx *Tx) Try(ctx context.Context, fn func() error) (failure, err error) {
	if _, err := tx.ExecContext(ctx, `savepoint try`); err != nil {
		return nil, err
	}
	sent, stale, end := len(tx.outbox), len(tx.stale), `release try`
	if failure = fn(); failure != nil {
		tx.outbox, tx.stale, end = tx.outbox[:sent], tx.stale[:stale], `rollback to try; release try`
	}
	_, err = tx.ExecContext(ctx, end)
	return failure, err
}

// Pgx calls fn with the connection that the transaction runs on.
func (tx *Tx) Pgx(fn func(*pgx.Conn) error) error { return connect.Pgx(tx.conn, fn) }
