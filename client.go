package sluice

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"

	"github.com/caarlos0/env/v11"
	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/core/runs"
	"github.com/sluice/sluice/internal/platform/settings"
	"github.com/sluice/sluice/internal/shell/program"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Client enqueues tasks. It is safe for concurrent use, and needs only PostgreSQL to be up: a task that it could not
// announce on Redis runs once Redis is back.
type Client struct {
	runs       *runs.Service
	engine     *engine.Engine
	disconnect func() error
}

// ErrUnconfirmed is in the error of an enqueue whose connection broke before PostgreSQL's answer came, if the client could
// not find out whether the task was made. With a unique key, a repeat makes no second task while the first has not ended.
var ErrUnconfirmed = engine.ErrUnconfirmed

// ClientOptions say where a Client enqueues. What is left out comes from the environment, as for the command line.
// There may be more fields later.
type ClientOptions struct {
	DatabaseURL string
	RedisURL    string
	// Log defaults to slog.Default().
	Log *slog.Logger
}

// Enqueued is the task that stands for a request. There may be more fields later.
type Enqueued struct {
	ID string
	// Duplicate says that a task with the request's type and unique key had not ended. ID is then that task's.
	Duplicate bool
}

// NewClient connects, and brings the schema up to date.
func NewClient(ctx context.Context, options ClientOptions) (*Client, error) {
	s, err := settings.Read(env.ToMap(os.Environ()))
	if err != nil {
		return nil, err
	}
	s.DatabaseURL, s.RedisURL = cmp.Or(options.DatabaseURL, s.DatabaseURL), cmp.Or(options.RedisURL, s.RedisURL)
	p := program.New(s, cmp.Or(options.Log, slog.Default()), features(Options{})...)
	disconnect, err := p.Connect(ctx, nil)
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return &Client{p.Core.Runs, p.Core.Engine, disconnect}, nil
}

// Close releases the connections.
func (c *Client) Close() error { return c.disconnect() }

// Enqueue creates a task. Once it returns, the task is in PostgreSQL and will run. Any error but [ErrUnconfirmed] means that
// no task was made, also when ctx has ended. Calls wait while the client's connections are in use, of which it has 8 by default.
func (c *Client) Enqueue(ctx context.Context, request worker.Request) (Enqueued, error) {
	if err := c.runs.CheckType(request.Type); err != nil {
		return Enqueued{}, err
	}
	enqueued, err := c.engine.Enqueue(ctx, request)
	return Enqueued(enqueued), err
}

// EnqueueTx creates a task in your transaction on Sluice's database: it runs if, and only if, that commits.
func (c *Client) EnqueueTx(ctx context.Context, tx *sql.Tx, request worker.Request) (Enqueued, error) {
	return c.enqueueIn(ctx, request, func(ctx context.Context, query string, args ...any) engine.Row {
		return tx.QueryRowContext(ctx, query, args...)
	})
}

// EnqueuePgx is [Client.EnqueueTx] for a transaction of pgx's.
func (c *Client) EnqueuePgx(ctx context.Context, tx pgx.Tx, request worker.Request) (Enqueued, error) {
	return c.enqueueIn(ctx, request, func(ctx context.Context, query string, args ...any) engine.Row {
		return tx.QueryRow(ctx, query, args...)
	})
}

func (c *Client) enqueueIn(ctx context.Context, request worker.Request, query engine.Querier) (Enqueued, error) {
	if err := c.runs.CheckType(request.Type); err != nil {
		return Enqueued{}, err
	}
	enqueued, err := c.engine.EnqueueIn(ctx, query, request)
	return Enqueued(enqueued), err
}
