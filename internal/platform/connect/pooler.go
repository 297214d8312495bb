package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"
)

var (
	errSharedSessions  = errors.New("a pooler in transaction or statement mode is in front of PostgreSQL")
	errNoSecondSession = errors.New("the pooler in front of PostgreSQL has no room for a second session")
)

// poolerCheck finds out whether each connection of a config has a session to itself. It has to experiment, because no pooler tells
// its clients its mode.
type poolerCheck struct {
	config *pgconn.Config
	// turn lets one login check at a time. Several could fill a small pool, each waiting for its second session.
	turn   *semaphore.Weighted
	passed atomic.Bool
}

func newPoolerCheck(config *pgconn.Config) *poolerCheck {
	return &poolerCheck{config: config, turn: semaphore.NewWeighted(1)}
}

// check fails if conn goes through a pooler that shares sessions. Once one connection has passed, it does nothing.
func (p *poolerCheck) check(ctx context.Context, conn *pgconn.PgConn) error {
	if p.passed.Load() {
		return nil
	}
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	if p.passed.Load() {
		return nil
	}
	backend, err := backendOf(ctx, conn)
	// PostgreSQL announces the session's process at the login. A pooler makes up a number.
	if err == nil && backend != fmt.Sprint(conn.PID()) {
		err = p.compare(ctx, conn, backend)
	}
	p.passed.Store(err == nil)
	return err
}

// compare opens a second connection, and has the two ask for their backends in turns. In session mode, each stays on a backend of
// its own. A pooler that reuses the last freed backend gives both the same one. A pooler that rotates its backends moves a
// connection that asks twice in a row.
func (p *poolerCheck) compare(ctx context.Context, first *pgconn.PgConn, backend string) error {
	config := p.config.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if hasSeveralHosts(config) && address != socketOf(first).address {
			return nil, errors.New("the first connection went to another host")
		}
		return p.config.DialFunc(ctx, network, address)
	}
	second, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return noSecondSession(err)
	}
	defer Hangup(ctx, second)
	backends := map[*pgconn.PgConn]string{first: backend}
	for _, conn := range []*pgconn.PgConn{first, second, first, second, second, first, first, second} {
		backend, err := backendOf(ctx, conn)
		if err != nil {
			return noSecondSession(err)
		}
		if backends[conn] == "" {
			backends[conn] = backend
		}
		if backend != backends[conn] || backends[first] == backends[second] {
			return errSharedSessions
		}
	}
	return nil
}

// noSecondSession quotes its cause and does not wrap it, because pgx would replace an error that wraps a timeout.
func noSecondSession(cause error) error {
	return fmt.Errorf("%w (%s)", errNoSecondSession, cause.Error())
}

// backendOf returns the id of the process that serves a connection. Some proxies share a session only until its first SET,
// so it sends one. PgBouncer keeps that particular setting apart for each client.
func backendOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	row, err := lastRow(ctx, conn, `set client_encoding = 'UTF8'; select pg_backend_pid()`)
	if err != nil {
		return "", err
	}
	return string(row[0]), nil
}
