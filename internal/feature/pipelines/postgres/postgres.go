// Package postgres is PostgreSQL as the source of a pipeline: COPY for snapshots, and logical replication for the log.
//
// A pipeline has one slot and one publication there, of the same name. The publication never has a table without a usable replica
// identity, since PostgreSQL would then refuse its owner's updates and deletes. A table that loses its identity is taken out by Protect.
package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/feature/pipelines/pipeline"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/timing"
)

const (
	// poolSize allows one connection for a snapshot or a fetch, one for the decoder's catalog queries, and one for the rest.
	poolSize     = 3
	pollInterval = 20 * time.Millisecond
)

type source struct {
	pool      *pgxpool.Pool
	slot      string
	confirmed atomic.Uint64
	recent    recentTransactions
}

// Open implements pipeline.Opener.
func Open(ctx context.Context, url, slot string) (pipeline.Source, error) {
	config, err := pipeline.PostgresConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = poolSize, 0, 0
	// Nothing that a pipeline writes there need wait for a standby.
	config.ConnConfig.RuntimeParams["synchronous_commit"] = "local"
	// While the target is slow, the log's connection reads nothing and answers nothing.
	config.ConnConfig.RuntimeParams["wal_sender_timeout"] = "0"
	connect.Supervise(&config.ConnConfig.Config, connect.AnyServer)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	var version string
	if err := pool.QueryRow(ctx, `show server_version`).Scan(&version); err != nil {
		pool.Close()
		return nil, connection.Unreachable(err)
	}
	if err := pipeline.CheckVersion(version); err != nil {
		pool.Close()
		return nil, err
	}
	return &source{pool: pool, slot: slot}, nil
}

func (s *source) Close(context.Context) { s.pool.Close() }

func (*source) Format(position pipeline.Position) string { return pglogrepl.LSN(position).String() }

func (s *source) Inspect(ctx context.Context, fn func(*pgx.Conn) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return fn(conn.Conn()) })
}

func (s *source) Relation(ctx context.Context, shape *pipeline.Shape) (relation string, err error) {
	err = s.Inspect(ctx, func(conn *pgx.Conn) error {
		relation, err = relationOf(ctx, conn, shape, nil)
		return err
	})
	return relation, err
}

func (s *source) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.pool.Exec(ctx, statement, args...)
	return connection.MarkPermanent(err)
}

func queryColumn[T any](ctx context.Context, s *source, query string, args ...any) ([]T, error) {
	rows, _ := s.pool.Query(ctx, query, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	return values, connection.MarkPermanent(err)
}

// pollUntil calls done until it returns true or fails. It is for conditions of which the server sends no signal.
func pollUntil(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); err != nil || ok {
			return err
		}
		if err := timing.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func idsOf(tables []*pipeline.Shape) []string {
	ids := make([]string, len(tables))
	for i, t := range tables {
		ids[i] = t.ID
	}
	return ids
}
