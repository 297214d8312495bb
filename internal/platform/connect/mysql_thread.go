package connect

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// killTimeout bounds a KILL, which has to log in first.
const killTimeout = 3 * time.Second

// identityByID selects the identity of the thread whose id follows it. The identity has the server's name and the client's port. So
// it tells a thread from another of the same id, on another server behind the address or after a restart.
const identityByID = `select concat_ws(' ', @@hostname, @@port, host) from information_schema.processlist where id = `

// MySQLThread is the server's end of a MySQL connection. A server that is not sending does not notice a closed socket, so only a
// KILL stops its work.
type MySQLThread struct {
	id uint64
	// identity is NULL behind a proxy that has ids of its own. Such a thread is never killed.
	identity sql.NullString
}

// MySQLThreadOf returns the thread of a connection.
func MySQLThreadOf(ctx context.Context, conn *sql.Conn) (t MySQLThread, err error) {
	err = conn.QueryRowContext(ctx, `select connection_id(), (`+identityByID+`connection_id()) limit 1`).Scan(&t.id, &t.identity)
	return t, err
}

// Kill ends the thread over another connection of db, even after ctx has ended. If that fails, the thread's statement runs on.
func (t MySQLThread) Kill(ctx context.Context, db *sql.DB) { t.kill(ctx, db, `kill `, ``) }

// KillQuery ends only the thread's current statement, and leaves its transaction open. It misses a statement that has not reached
// the server yet. Some statements, such as SLEEP, report success when they are killed.
func (t MySQLThread) KillQuery(ctx context.Context, db *sql.DB) {
	t.kill(ctx, db, `kill query `, ` and info is not null`)
}

func (t MySQLThread) kill(ctx context.Context, db *sql.DB, verb, condition string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	conn, err := db.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	var identity string
	if conn.QueryRowContext(ctx, fmt.Sprint(identityByID, t.id, condition, ` limit 1`)).Scan(&identity) == nil && identity == t.identity.String {
		_, _ = conn.ExecContext(ctx, fmt.Sprint(verb, t.id)) // it may have ended by itself
	}
}
