package connection

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
)

// mysqlDatabase is the Database of a MySQL Connection. It connects only when a session is needed.
type mysqlDatabase struct {
	what string // names it in errors
	zone *time.Location
	// unpooled keeps no idle connection and has no limit, so a KILL never waits for the pool that it is meant to free.
	pool, unpooled *sql.DB
	checks         checkCache
}

func (s *Service) mysql(ctx context.Context, resources bun.IDB, name string) (Database, error) {
	url, err := s.URL(ctx, resources, name, MySQL)
	if err != nil {
		return nil, err
	}
	what := "connection/" + name
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.mysqls[what+" "+url]; m != nil {
		return m, nil
	}
	connector, err := connect.MySQLConnector(url)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	m := &mysqlDatabase{
		what: what, zone: s.Zone, pool: sql.OpenDB(mysqlConnector{connector}), unpooled: sql.OpenDB(mysqlConnector{connector}),
		checks: checkCache{checks: map[string]passedCheck{}},
	}
	m.pool.SetMaxOpenConns(poolSize)
	m.pool.SetMaxIdleConns(poolSize)
	m.pool.SetConnMaxIdleTime(time.Minute)
	m.unpooled.SetMaxIdleConns(0)
	if s.mysqls == nil {
		s.mysqls = map[string]*mysqlDatabase{}
	}
	s.mysqls[what+" "+url] = m
	return m, nil
}

// GreetMySQL logs in at a URL, and returns the server's name and version.
func GreetMySQL(ctx context.Context, url string) (server string, err error) {
	connector, err := connect.MySQLConnector(url)
	if err != nil {
		return "", err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	var version string
	if err := db.QueryRowContext(ctx, `select version() limit 1`).Scan(&version); err != nil {
		return "", connect.UnreachableMySQL(err)
	}
	number, _, _ := strings.Cut(version, "-")
	if strings.Contains(version, "MariaDB") {
		return "MariaDB " + number, nil
	}
	return "MySQL " + number, nil
}

func (m *mysqlDatabase) close() {
	_ = m.pool.Close() // nothing is left to do with an error
	_ = m.unpooled.Close()
}

// closeIdle closes the pool's connections that are not in use.
func (m *mysqlDatabase) closeIdle() {
	m.pool.SetMaxIdleConns(0)
	m.pool.SetMaxIdleConns(poolSize)
}

func (*mysqlDatabase) Dialect() statement.Dialect { return statement.MySQL }

func (m *mysqlDatabase) Borrow(ctx context.Context, zone *time.Location) (Session, error) {
	session, err := m.open(ctx, m.pool, zone)
	if err != nil {
		return nil, err
	}
	session.borrowed = true
	return session, nil
}

func (m *mysqlDatabase) Begin(ctx context.Context, options Transaction) (Session, error) {
	session, err := m.open(ctx, m.unpooled, options.Zone)
	if err != nil {
		return nil, err
	}
	if err := session.checkZone(ctx, options.Statements...); err != nil {
		session.End(ctx)
		return nil, MarkPermanent(err)
	}
	session.checked = true
	var setup []string
	if options.ReadOnly { // unlike START TRANSACTION READ ONLY, this still holds after a statement that commits
		setup = append(setup, `set session transaction read only`)
	}
	if options.Idle > 0 {
		setup = append(setup, fmt.Sprintf(`set session wait_timeout = %.0f`, math.Ceil(options.Idle.Seconds())))
	}
	for _, sql := range setup {
		if _, err := session.conn.ExecContext(ctx, sql); err != nil {
			session.End(ctx)
			return nil, fmt.Errorf("%s: %w", m.what, err)
		}
	}
	return session, nil
}

func (m *mysqlDatabase) open(ctx context.Context, db *sql.DB, zone *time.Location) (*mysqlSession, error) {
	waiting := ctx
	if stats := db.Stats(); db == m.pool && stats.InUse >= stats.MaxOpenConnections {
		var cancel context.CancelFunc
		waiting, cancel = connect.LimitWait(ctx)
		defer cancel()
	}
	conn, err := db.Conn(waiting)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.what, connect.UnreachableMySQL(err))
	}
	session := &mysqlSession{database: m, conn: conn, zone: zone}
	err = conn.Raw(func(raw any) error {
		session.thread = &raw.(*mysqlConn).thread //nolint:forcetypeassert,errcheck // the connector makes no other
		return nil
	})
	if err == nil {
		err = session.setUp(ctx)
	}
	if err != nil {
		session.tainted = true
		session.End(ctx)
		return nil, fmt.Errorf("%s: %w", m.what, err)
	}
	return session, nil
}

// thread is what is known of the server's end of a connection.
type thread struct {
	connect.MySQLThread
	// ready is set once the session has been set up. zone is the last time zone that it was given.
	ready bool
	zone  string
	// offset is the fixed offset that replaces that zone if the server does not know the zone.
	offset *time.Location
}

// mysqlConnector makes connections that remember their thread, which spares each call the round trips to set it up.
type mysqlConnector struct{ driver.Connector }

type mysqlConn struct {
	driverConn
	thread thread
}

type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.SessionResetter
	driver.Validator
}

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	full, ok := conn.(driverConn)
	if !ok {
		return nil, errors.Join(errors.New("the MySQL driver lacks a method"), conn.Close())
	}
	return &mysqlConn{driverConn: full}, nil
}
