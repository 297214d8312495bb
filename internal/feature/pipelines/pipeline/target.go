package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/platform/connect"
)

// target is a connection to where a route's tables and its savepoint are.
type target struct {
	*pgx.Conn
	route Route
	// revision is the savepoint's, as this attempt has left it.
	revision int64
}

func (s *Service) openTarget(ctx context.Context, route Route) (_ *target, err error) {
	url := s.Connections.DatabaseURL
	if route.Target != "" {
		if _, url, err = s.address(ctx, route.Target); err != nil {
			return nil, wrap("the target", err)
		}
	}
	pooled, err := PostgresConfig(url)
	if err != nil {
		return nil, wrap("the target", err)
	}
	config := pooled.ConnConfig
	// Commits must be durable, because the source then drops its log. The planner must join a batch to a table by the key's index.
	maps.Copy(config.RuntimeParams, map[string]string{
		"synchronous_commit": "on", "default_transaction_isolation": "read committed", "enable_hashjoin": "off", "enable_mergejoin": "off", "enable_seqscan": "off",
	})
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	connect.Supervise(&config.Config, connect.Primary)
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, wrap("the target", connection.Unreachable(err))
	}
	if err := CheckVersion(conn.PgConn().ParameterStatus("server_version")); err != nil {
		connect.Hangup(ctx, conn.PgConn())
		return nil, wrap("the target", err)
	}
	return &target{Conn: conn, route: route}, nil
}

func (t *target) close(ctx context.Context) { connect.Hangup(ctx, t.PgConn()) }

func (t *target) name(table string) string { return connect.QuoteName(t.route.Schema, table) }

func (t *target) exec(ctx context.Context, statement string, args ...any) error {
	_, err := t.Exec(ctx, statement, args...)
	return wrap("the target", Blame(err))
}

// evict ends the session of an earlier attempt, whose worker may be frozen with its locks, and takes its name.
func (t *target) evict(ctx context.Context) error {
	return t.exec(ctx, `
		select array(
				select pg_terminate_backend(pid, 5000) from pg_stat_activity
				where application_name = $1 and usename = current_user and pid <> pg_backend_pid()),
			set_config('application_name', $1, false)`, "sluice pipeline "+t.route.ID)
}

// try runs fn under a SQL savepoint. If the rows cause an error, it undoes fn's writes and returns that error as refusal.
func (t *target) try(ctx context.Context, fn func() error) (refusal *pgconn.PgError, err error) {
	if err := t.exec(ctx, `savepoint try`); err != nil {
		return nil, err
	}
	if err = fn(); err == nil {
		return nil, t.exec(ctx, `release try`)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !causedByRows(refusal.Code) {
		return nil, wrap("the target", Blame(err))
	}
	return refusal, t.exec(ctx, `rollback to try; release try`)
}

func causedByRows(code string) bool {
	return pgerrcode.IsDataException(code) || pgerrcode.IsIntegrityConstraintViolation(code) || slices.Contains([]string{
		pgerrcode.CardinalityViolation, pgerrcode.WithCheckOptionViolation, pgerrcode.ProgramLimitExceeded, pgerrcode.RaiseException,
	}, code)
}
