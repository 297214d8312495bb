package connection

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/connect"
)

// maxSessionAge bounds the memory of a session's caches, and how long it outlasts a change of password or of pg_hba.conf.
const maxSessionAge = time.Minute

// loginState changes with what a new session of the role $1 would start with, and with whether the role may log in at all.
const loginState = `
	select concat_ws(' ', pg_postmaster_start_time(), (
		select (oid, rolcanlogin, rolvaliduntil < now(), has_database_privilege(oid, current_database(), 'connect'),
			array(select (setdatabase, setrole, setconfig)::text from pg_db_role_setting where setrole in (0, pg_roles.oid) order by 1))
		from pg_roles where rolname = $1::name))`

// sessionIsClean is false once a session has made a temporary table or has run PL/pgSQL, as an event trigger or a domain's check may.
const sessionIsClean = `select pg_catalog.pg_my_temp_schema() = 0 and pg_catalog.current_setting('plpgsql.variable_conflict', true) is null`

// Begin reuses a session where it can, because a new one costs the server more than a short script does.
//
// DISCARD ALL does not make a session new: the name of a custom setting stays defined, and so do the seed of random() and whatever
// an extension keeps. So a session is reused only by SQL that cannot have left any of that, which is SQL that is stateless and
// reaches none but PostgreSQL's own routines. Any other SQL gets a new session, which is closed after it.
func (o *OwnDatabase) Begin(ctx context.Context, options Transaction) (Session, error) {
	if !o.reached.builtInOnly || slices.ContainsFunc(options.Statements, func(s statement.Statement) bool { return !s.Stateless() }) {
		return o.postgresDatabase.Begin(ctx, options)
	}
	var login string
	if err := o.service.DB.DB.QueryRowContext(ctx, loginState, connect.Prepared, o.role).Scan(&login); err != nil {
		return nil, fmt.Errorf("read the settings of the role %s: %w", o.role, err)
	}
	if idle := o.service.idle.take(ctx, login); idle != nil {
		if err := idle.begin(ctx, options); err == nil { // or else the server has ended it meanwhile
			return idle, nil
		}
	}
	session := &reusableSession{idle: &o.service.idle, login: login, opened: time.Now()}
	session.config = o.sessionConfig(Transaction{Zone: time.UTC, Notice: func(text string, warning bool) {
		if session.notice != nil {
			session.notice(text, warning)
		}
	}})
	var err error
	if session.conn, err = pgconn.ConnectConfig(ctx, session.config); err != nil {
		return nil, err
	}
	session.reported = reportedSettings(session.conn)
	if err := session.begin(ctx, options); err != nil {
		return nil, err
	}
	return session, nil
}

// reusableSession is a session of the users' role that may serve one transaction after another.
type reusableSession struct {
	postgresSession
	config *pgconn.Config
	idle   *idleSessions
	// login is the loginState from before it logged in, and reported has the settings that the server reported afterwards.
	login    string
	reported map[string]string
	opened   time.Time

	// notice is the callback of the current transaction.
	notice func(text string, warning bool)
	// tainted is set once a statement has failed or been cancelled. A late cancel request could hit the next statement.
	tainted bool
}

// begin starts a transaction. If that fails, it closes the session.
func (r *reusableSession) begin(ctx context.Context, options Transaction) error {
	r.notice = options.Notice
	err := r.conn.Exec(ctx, options.begin()+`; set local timezone = `+connect.QuoteText(options.Zone.String())).Close()
	if r.tainted = ctx.Err() != nil; err != nil {
		r.close(ctx)
	}
	return err
}

func (r *reusableSession) Run(ctx context.Context, s statement.Statement, args []Arg, each func(Row) error) (Result, error) {
	result, err := r.postgresSession.Run(ctx, s, args, each)
	r.tainted = r.tainted || err != nil || ctx.Err() != nil
	return result, err
}

func (r *reusableSession) End(ctx context.Context) {
	r.notice = nil
	if r.tainted || time.Since(r.opened) > maxSessionAge || !r.reset(ctx) || !r.idle.add(ctx, r) {
		r.close(ctx)
	}
}

func (r *reusableSession) close(ctx context.Context) { r.postgresSession.End(ctx) }

// reset rolls back and discards what the session has done, and reports whether it is as it was after its login.
func (r *reusableSession) reset(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	check := sessionIsClean
	if r.conn.TxStatus() != 'I' {
		check += `; rollback` // the check comes first, since a rollback would hide a temporary table
	}
	results, err := r.conn.Exec(ctx, check).ReadAll()
	if err != nil || string(results[0].Rows[0][0]) != "t" || r.conn.Exec(ctx, `discard all`).Close() != nil {
		return false
	}
	// A login applies some settings by statements, and those have been discarded too.
	if r.config.ValidateConnect != nil && r.config.ValidateConnect(ctx, r.conn) != nil {
		return false
	}
	return ctx.Err() == nil && maps.Equal(r.reported, reportedSettings(r.conn))
}

// reportedSettings returns the startup parameters that the server reports. A pooler applies them by SET, so DISCARD ALL loses them. reset sees
// that difference, and the session is closed.
func reportedSettings(conn *pgconn.PgConn) map[string]string {
	settings := map[string]string{}
	for _, name := range []string{"application_name", "client_encoding", "DateStyle", "standard_conforming_strings"} {
		settings[name] = conn.ParameterStatus(name)
	}
	return settings
}

// These limits are low, because sessions are kept only for scripts that come due together.
const (
	maxIdleSessions    = 8
	idleSessionTimeout = 2 * time.Second
)

// idleSessions keeps reusable sessions between their transactions. The zero value is ready for use.
type idleSessions struct {
	mu       sync.Mutex
	sessions []*idleSession
	closed   bool
}

// idleSession is a session while it waits. Each wait has its own value, so that an old timer cannot close a session that waits again.
type idleSession struct {
	*reusableSession
	expiry *time.Timer
}

// add keeps a session for reuse, and reports whether there was room for it.
func (i *idleSessions) add(ctx context.Context, session *reusableSession) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.closed || len(i.sessions) >= maxIdleSessions {
		return false
	}
	idle := &idleSession{reusableSession: session}
	idle.expiry = time.AfterFunc(idleSessionTimeout, func() {
		if i.remove(idle) {
			session.close(ctx)
		}
	})
	i.sessions = append(i.sessions, idle)
	return true
}

// remove takes a session off the list, and reports whether it was still there.
func (i *idleSessions) remove(idle *idleSession) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	at := slices.Index(i.sessions, idle)
	if at >= 0 {
		i.sessions = slices.Delete(i.sessions, at, at+1)
	}
	return at >= 0
}

// pop removes the session that was used last, so that those which are not needed expire. It returns nil if there is none.
func (i *idleSessions) pop() *reusableSession {
	i.mu.Lock()
	defer i.mu.Unlock()
	last := len(i.sessions) - 1
	if last < 0 {
		return nil
	}
	idle := i.sessions[last]
	i.sessions = slices.Delete(i.sessions, last, last+1)
	idle.expiry.Stop()
	return idle.reusableSession
}

// take returns a session that logged in under that loginState, or nil. It closes the others that it comes across.
func (i *idleSessions) take(ctx context.Context, login string) *reusableSession {
	for session := i.pop(); session != nil; session = i.pop() {
		if session.login == login {
			return session
		}
		session.close(ctx)
	}
	return nil
}

// close closes the idle sessions, and has those in use closed when they end.
func (i *idleSessions) close() {
	i.mu.Lock()
	i.closed = true
	i.mu.Unlock()
	for session := i.pop(); session != nil; session = i.pop() {
		session.close(context.Background())
	}
}
