package connect

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A KILL has to log in first.
const killTimeout = 3 * time.Second

// identityByID is followed by an id. What it selects tells a thread from a stranger's of the same id, on another server
// behind the address or after a restart: the host has the client's port in it.
const identityByID = `select concat_ws(' ', @@hostname, @@port, host) from information_schema.processlist where id = `

// MySQLThread is MySQL's end of a connection. A server that is not sending does not notice a closed socket, so only a KILL
// stops its work.
type MySQLThread struct {
	id uint64
	// identity is NULL behind a proxy that has ids of its own. Such a thread is never killed.
	identity sql.NullString
}

// MySQLThreadOf asks a connection for its own.
func MySQLThreadOf(ctx context.Context, conn *sql.Conn) (t MySQLThread, err error) {
	err = conn.QueryRowContext(ctx, `select connection_id(), (`+identityByID+`connection_id()) limit 1`).Scan(&t.id, &t.identity)
	return t, err
}

// Kill ends it, over another connection of db's, also after ctx has ended. If that fails, its statement runs on.
func (t MySQLThread) Kill(ctx context.Context, db *sql.DB) { t.kill(ctx, db, `kill `, ``) }

// KillQuery is Kill for only the statement that it runs, and leaves its transaction open. That is lost on a statement which
// is still on its way, and some, such as SLEEP, take it for success.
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
	var ends string
	if conn.QueryRowContext(ctx, fmt.Sprint(identityByID, t.id, condition, ` limit 1`)).Scan(&ends) == nil && ends == t.identity.String {
		_, _ = conn.ExecContext(ctx, fmt.Sprint(verb, t.id)) // it may have ended by itself
	}
}
