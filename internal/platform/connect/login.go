package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/platform/fault"
)

// ErrPostgresReadOnly is the error of a server that answers, but takes no writes.
var ErrPostgresReadOnly = errors.New("PostgreSQL is read-only")

// Need says which of a URL's servers a login accepts.
type Need int

const (
	// Primary refuses a server that takes no writes.
	Primary Need = iota
	// AnyServer accepts a standby. Of several hosts it still prefers the primary, unless the URL has target_session_attrs.
	AnyServer
)

// startupParameters are those that PgBouncer accepts in a login, and those that only a login can carry.
var startupParameters = []string{"application_name", "client_encoding", "datestyle", "standard_conforming_strings", "timezone", "options", "replication"}

// Supervise makes the connections of a config work behind a pooler and across a failover. Call it once the config has its
// user and its RuntimeParams. Copies of the config are supervised with it, and nothing needs closing but the connections.
//
// Each login refuses a pooler that shares sessions, applies the settings that a pooler would refuse as startup parameters,
// and finds out which server it has reached. A monitor then closes the connections of a primary that has been replaced.
func Supervise(config *pgconn.Config, need Need) {
	l := &login{need: need, settings: takeSettings(config.RuntimeParams), validate: config.ValidateConnect}
	bare := config.Copy()
	bare.ValidateConnect, bare.AfterConnect, bare.OnNotice = nil, nil, nil
	l.pooler = newPoolerCheck(bare)
	l.monitor = newMonitor(bare, need, need == AnyServer && l.validate != nil)
	config.DialFunc, config.ValidateConnect = l.monitor.dial, l.accept
	keepsOpen := config.OnPgError
	// A connection that was refused a write is closed, so that the next try looks for the primary.
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != pgerrcode.ReadOnlySQLTransaction && keepsOpen(conn, err)
	}
}

// login is what happens to each new connection of a supervised config.
type login struct {
	need     Need
	settings string                     // statements that apply the settings
	validate pgconn.ValidateConnectFunc // the URL's target_session_attrs, or nil
	pooler   *poolerCheck
	monitor  *monitor
}

// takeSettings removes the parameters that a pooler would refuse or ignore, and returns statements that set them.
func takeSettings(parameters map[string]string) string {
	// Unlike a plain literal, this means the same whatever standard_conforming_strings is.
	literal := func(text string) string { return "E" + QuoteText(strings.ReplaceAll(text, `\`, `\\`)) }
	var statements strings.Builder
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if !slices.Contains(startupParameters, strings.ToLower(name)) {
			fmt.Fprintf(&statements, "select set_config(%s, %s, false);", literal(name), literal(parameters[name]))
			delete(parameters, name)
		}
	}
	return statements.String()
}

// accept is the config's ValidateConnect. After an error, pgx tries the URL's next host.
func (l *login) accept(ctx context.Context, conn *pgconn.PgConn) error {
	// This comes first, because a setting would stay in a shared session for other applications to find.
	if err := l.pooler.check(ctx, conn); err != nil {
		return err
	}
	reached, err := identify(ctx, conn, l.settings)
	if err != nil {
		return err
	}
	l.monitor.note(conn, reached)
	switch {
	case reached.readOnly && l.need == Primary:
		return ErrPostgresReadOnly
	case l.validate != nil:
		return l.validate(ctx, conn)
	case reached.readOnly && l.monitor.hasOtherPrimary(ctx, reached):
		return ErrPostgresReadOnly
	}
	return nil
}

// server is what a session reports about the server that it is on.
type server struct {
	// started is the server's start time. It tells the server from any other behind the same address, and from itself before a restart.
	started  string
	readOnly bool
}

const isReadOnly = `pg_is_in_recovery() or current_setting('default_transaction_read_only')::bool`

// identify runs some statements, and asks in the same round trip which server conn is on.
func identify(ctx context.Context, conn *pgconn.PgConn, statements string) (server, error) {
	row, err := lastRow(ctx, conn, statements+`select extract(epoch from pg_postmaster_start_time()), `+isReadOnly)
	if err != nil {
		return server{}, err
	}
	return server{started: string(row[0]), readOnly: string(row[1]) == "t"}, nil
}

// lastRow runs statements of which the last returns one row.
func lastRow(ctx context.Context, conn *pgconn.PgConn, statements string) ([][]byte, error) {
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) != 1 {
		return nil, errors.New("the server does not answer as PostgreSQL does")
	}
	return results[len(results)-1].Rows[0], nil
}

// ExplainUnsuitable returns an error with the cause and the remedy if a login failed because Sluice cannot work with the server or
// pooler that it reached. For any other failure it returns nil. url is the name of the URL in the remedy.
func ExplainUnsuitable(err error, url string) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, errSharedSessions):
		return fault.Invalid.New("%w, and Sluice needs a session of its own for each connection: set the pooler's pool_mode to session, "+
			"or point %s at PostgreSQL itself", errSharedSessions, url)
	case errors.Is(err, errNoSecondSession):
		return fault.Unavailable.New("%w: raise the pooler's pool size, or the user's connection limit", errNoSecondSession)
	case errors.Is(err, ErrPostgresReadOnly):
		return fault.Unavailable.New("%w, as a standby is: wait for the failover to end, or point %s at the primary", ErrPostgresReadOnly, url)
	case answered && strings.Contains(answer.Message, "unsupported startup parameter: replication"):
		return fault.Invalid.New("the pooler does not pass on replication connections: point %s at PostgreSQL itself", url)
	case answered && strings.Contains(answer.Message, "unsupported startup parameter"):
		return fault.Invalid.New("the pooler refused the connection (%s): in %s, write each setting as a parameter of its own, "+
			"such as search_path=app, in place of options=", answer.Message, url)
	}
	return nil
}
