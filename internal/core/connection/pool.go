package connection

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
)

const (
	dialTimeout = 5 * time.Second
	// cancelTimeout is how long a server has to act on a cancel request before its connection is closed.
	cancelTimeout = time.Second
	poolSize      = 8
)

// PostgresConfig parses a URL into a config under which the end of a context cancels the statement on the server. application becomes the
// sessions' application_name. Pass the config to connect.Supervise once it is complete.
func PostgresConfig(url, application string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its message may quote the password
		return nil, fault.Invalid.New("the URL is not of the form postgres://user:password@host:5432/database")
	}
	conn := config.ConnConfig
	conn.RuntimeParams["client_encoding"], conn.RuntimeParams["application_name"] = "UTF8", application
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = dialTimeout
	}
	// The client enforces timeouts, because a statement can lift the server's. Closing the connection alone would leave the statement running.
	conn.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelTimeout}
	}
	return config, nil
}

// GreetPostgres logs in at a URL, and returns the server's name and version.
func GreetPostgres(ctx context.Context, url string) (server string, err error) {
	s := &Service{}
	defer s.Close()
	pool, err := s.pool(ctx, "PostgreSQL", url, nil)
	if err == nil {
		err = pool.QueryRow(ctx, `select 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)`).Scan(&server)
	}
	return server, err
}

// pool returns a pool that has just answered a ping. what names it in errors. asUsersRole is nil for a Connection. For the users' role it
// completes the login's config, and that pool follows the primary, as Sluice's own pool does.
func (s *Service) pool(ctx context.Context, what, url string, asUsersRole func(*pgconn.Config)) (*pgxpool.Pool, error) {
	pool, err := s.cachedPool(ctx, what, url, asUsersRole)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", what, Unreachable(err))
	}
	return pool, nil
}

// Unreachable names the cause of a failure to log in to PostgreSQL.
func Unreachable(err error) error {
	if unsuitable := connect.ExplainUnsuitable(err, "the URL"); unsuitable != nil {
		return unsuitable
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fault.Unavailable.New("the server refused the connection: %w", refusal)
	}
	if errors.Is(err, errOtherUser) {
		return fault.Forbidden.New("%w: remove user= from the database's entry in PgBouncer's settings", errOtherUser)
	}
	lines := strings.Split(err.Error(), "\n") // pgx reports each address that it tried, with and without TLS
	return fault.Unavailable.New("cannot reach the server: %s", strings.TrimSpace(lines[len(lines)-1]))
}

// cachedPool returns the pool for a URL, which it creates on the first call. It does not connect.
func (s *Service) cachedPool(ctx context.Context, what, url string, asUsersRole func(*pgconn.Config)) (*pgxpool.Pool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pool := s.pools[what+" "+url]; pool != nil {
		return pool, nil
	}
	config, err := PostgresConfig(url, "sluice user SQL")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = poolSize
	}
	// Only the pools of endpoints have a Zone. A worker's tasks move between its pools, and must not leave each of them full.
	if config.MaxConnIdleTime = time.Minute; s.Zone == nil {
		config.MaxConnIdleTime, config.HealthCheckPeriod = 5*time.Second, 2*time.Second
	}
	config.ConnConfig.Tracer = connect.CallerWaitTracer{}
	conn := &config.ConnConfig.Config
	if s.Zone != nil {
		conn.RuntimeParams["timezone"] = s.Zone.String()
	}
	need := connect.AnyServer
	if asUsersRole != nil {
		asUsersRole(conn)
		need = connect.Primary
	}
	connect.Supervise(conn, need)
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	if s.pools == nil {
		s.pools = map[string]*pgxpool.Pool{}
	}
	s.pools[what+" "+url] = pool
	return pool, nil
}
