package engine

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/worker"
)

// Enqueued is the task that a request has created or found.
type Enqueued struct {
	ID string
	// Duplicate says that the task was there already, under the request's unique key.
	Duplicate bool
}

// Row is the result of a query, from database/sql or from pgx.
type Row interface{ Scan(into ...any) error }

// Querier runs a query with $n placeholders.
type Querier func(ctx context.Context, query string, args ...any) Row

// ErrUnconfirmed is the error of an enqueue that may have made its task.
var ErrUnconfirmed = errors.New("PostgreSQL did not confirm the task, which may have been made")

// Enqueue creates a task that belongs to no run, and dispatches it. After any error but ErrUnconfirmed, there is no task.
func (e *Engine) Enqueue(ctx context.Context, request worker.Request) (Enqueued, error) {
	row, err := e.newTaskRow(request, nil)
	if err != nil {
		return Enqueued{}, err
	}
	if row.immediate {
		row.Dispatch = 1
	}
	enqueued, unconfirmed, err := e.insertAlone(ctx, &row)
	if unconfirmed {
		// The second try has the same id, so it either makes the task or finds that the first has.
		enqueued, _, err = e.insertAlone(ctx, &row)
		if taken, ok := errors.AsType[*pgconn.PgError](err); enqueued.ID == row.ID || ok && taken.ConstraintName == "task_pkey" {
			enqueued, err = Enqueued{ID: row.ID}, nil
		}
		if err != nil {
			return Enqueued{}, fmt.Errorf("%w: %w", ErrUnconfirmed, err)
		}
	}
	if err == nil && row.immediate && !enqueued.Duplicate {
		e.trySend(ctx, []message{row.message()})
	}
	return enqueued, err
}

// insertAlone inserts a task in a statement that commits by itself. When ctx ends, it has the server cancel the statement and
// waits for the answer, because a statement whose client has hung up may still commit.
func (e *Engine) insertAlone(ctx context.Context, row *taskRow) (enqueued Enqueued, unconfirmed bool, err error) {
	pooled, err := e.db.Conn(ctx)
	if err != nil {
		return Enqueued{}, false, fmt.Errorf("enqueue %s: %w", row.Type, err)
	}
	defer pooled.Close()
	err = connect.Pgx(pooled, func(conn *pgx.Conn) (err error) {
		watcher := ctxwatch.NewContextWatcher(&pgconn.CancelRequestContextWatcherHandler{Conn: conn.PgConn(), DeadlineDelay: abandonTimeout})
		watcher.Watch(ctx)
		defer watcher.Unwatch()
		enqueued, err = row.insertOne(context.WithoutCancel(ctx), func(ctx context.Context, query string, args ...any) Row {
			return conn.QueryRow(ctx, query, append([]any{connect.Prepared}, args...)...)
		})
		return err
	})
	if unconfirmed = connect.Unconfirmed(err); err != nil && ctx.Err() != nil {
		err = fmt.Errorf("enqueue %s: %w", row.Type, ctx.Err())
	}
	return enqueued, unconfirmed, err
}

// Enqueue creates tasks that belong to no run. causeID, if set, is the run whose end has caused them.
func (tx *Tx) Enqueue(ctx context.Context, causeID string, requests ...worker.Request) error {
	rows, err := tx.engine.newTaskRows(requests, nil)
	if err != nil {
		return err
	}
	for i := range rows {
		rows[i].CauseID = causeID
	}
	_, err = tx.insert(ctx, rows)
	return err
}

// EnqueueIn creates a task in the caller's own transaction. A worker dispatches the task once that transaction has committed.
func (e *Engine) EnqueueIn(ctx context.Context, query Querier, request worker.Request) (Enqueued, error) {
	row, err := e.newTaskRow(request, nil)
	if err != nil {
		return Enqueued{}, err
	}
	return row.insertOne(ctx, query)
}

func (row *taskRow) insertOne(ctx context.Context, query Querier) (Enqueued, error) {
	encoded, err := json.Marshal([]*taskRow{row})
	if err != nil {
		return Enqueued{}, err
	}
	for {
		var enqueued Enqueued
		err := query(ctx, insertTasks, string(encoded)).Scan(&enqueued.ID)
		if errors.Is(err, sql.ErrNoRows) {
			enqueued, err = uniqueKeyHolder(ctx, query, row.Type, row.UniqueKey)
		}
		switch {
		case err == nil:
			return enqueued, nil
		case !errors.Is(err, sql.ErrNoRows):
			return Enqueued{}, fmt.Errorf("enqueue %s: %w", row.Type, err)
		}
		// The task that held the key ended in between.
	}
}

func uniqueKeyHolder(ctx context.Context, query Querier, taskType, key string) (Enqueued, error) {
	holder := Enqueued{Duplicate: true}
	err := query(ctx, `select id from sluice.task where type = $1 and unique_key = $2 and status in ('READY', 'RUNNING', 'ERROR')`,
		taskType, key).Scan(&holder.ID)
	return holder, err
}
