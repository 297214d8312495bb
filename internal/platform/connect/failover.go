package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	monitorInterval = time.Second
	// monitorTimeout bounds each of the monitor's queries, and its login at each host. A slow answer alone closes nothing.
	monitorTimeout = 2 * time.Second
	// avoidDuration is how long an address is not dialled after it was found not to be the primary's.
	avoidDuration = 10 * time.Second
)

var errNotPrimary = errors.New("the primary is at another address")

// monitor closes the connections to a primary that has been replaced. Such a server may keep them open, and refuse writes or never
// answer. Closing a socket ends the statement that waits on it, and its pool then opens another connection.
//
// While there are connections to a primary, the monitor keeps one of its own, and asks on it each second whether the server still
// takes writes. If the answer is no or does not come, the monitor logs in again until it finds a primary. It closes connections
// only once it has found a different primary, so an overloaded server keeps them all.
type monitor struct {
	config *pgconn.Config
	need   Need
	// usesStandbys says that the URL's target_session_attrs may ask for a standby.
	usesStandbys bool

	mu      sync.Mutex
	sockets map[*socket]string // each with its server's start time, or "" during the login
	stop    context.CancelFunc
	// avoided are addresses that are not dialled until avoidedUntil. A host that hangs would use up the time of each login.
	avoided      map[string]bool
	avoidedUntil time.Time
}

func newMonitor(config *pgconn.Config, need Need, usesStandbys bool) *monitor {
	return &monitor{config: config, need: need, usesStandbys: usesStandbys, sockets: map[*socket]string{}}
}

// socket is a connection that a monitor has dialled.
type socket struct {
	net.Conn
	address string
	monitor *monitor
}

// Close closes the socket. It returns no error if the monitor has done so already.
func (s *socket) Close() error {
	s.monitor.forget(s)
	if err := s.Conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func socketOf(conn *pgconn.PgConn) *socket {
	inner := conn.Conn()
	if encrypted, ok := inner.(*tls.Conn); ok {
		inner = encrypted.NetConn()
	}
	return inner.(*socket) //nolint:errcheck // a supervised config dials no other type
}

// dial is the supervised config's DialFunc. The monitor runs from the first socket until the last is closed.
func (m *monitor) dial(ctx context.Context, network, address string) (net.Conn, error) {
	m.mu.Lock()
	avoided := m.avoided[address] && time.Now().Before(m.avoidedUntil)
	m.mu.Unlock()
	if avoided {
		return nil, errNotPrimary
	}
	conn, err := m.config.DialFunc(ctx, network, address)
	if err != nil {
		m.avoid(nil) // the primary may be one of them by now
		return nil, err
	}
	s := &socket{conn, address, m}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sockets[s] = ""; len(m.sockets) == 1 {
		running, stop := context.WithCancel(context.Background())
		m.stop = stop
		go m.run(running) //nolint:contextcheck // it outlives the login that starts it
	}
	return s, nil
}

func (m *monitor) forget(s *socket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.sockets[s]; known && len(m.sockets) == 1 {
		m.stop()
	}
	delete(m.sockets, s)
}

// note records which server a login has reached. A connection to a standby is not monitored.
func (m *monitor) note(conn *pgconn.PgConn, reached server) {
	s := socketOf(conn)
	if reached.readOnly {
		m.forget(s)
		if !m.usesStandbys {
			m.avoid(nil)
		}
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, known := m.sockets[s]; known {
		m.sockets[s] = reached.started
	}
}

func (m *monitor) run(ctx context.Context) {
	ticker := time.NewTicker(monitorInterval)
	defer ticker.Stop()
	var current *primary
	// A user's database may have several servers that take writes, so there a second one alone is no sign of a failover.
	for suspected := m.need == Primary; ; {
		select {
		case <-ctx.Done():
			if current != nil {
				Hangup(ctx, current.conn)
			}
			return
		case <-ticker.C:
		}
		if current != nil && !current.stillPrimary(ctx) {
			Hangup(ctx, current.conn)
			current, suspected = nil, true
		}
		if current == nil && ctx.Err() == nil {
			m.avoid(nil)
			if current = m.find(ctx); current == nil {
				suspected = true
			} else if suspected {
				m.closeOthers(current)
			}
		}
		if current != nil && hasSeveralHosts(m.config) {
			m.avoid(current.skipped)
		}
	}
}

// primary is the monitor's own connection to a server that takes writes.
type primary struct {
	server
	conn    *pgconn.PgConn
	address string
	// skipped are the addresses that were tried before this one, and are not the primary's.
	skipped map[string]bool
}

// stillPrimary reports whether the server still answers and takes writes.
func (p *primary) stillPrimary(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	now, err := identify(ctx, p.conn, "")
	return err == nil && now == p.server
}

// find logs in at the first host that takes writes. It returns nil if there is none.
func (m *monitor) find(ctx context.Context) *primary {
	found, config := &primary{skipped: map[string]bool{}}, m.config.Copy()
	config.ConnectTimeout, config.RuntimeParams["application_name"] = monitorTimeout, "sluice monitor"
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if found.conn == nil { // later dials are requests to cancel
			found.address, found.skipped[address] = address, true
		}
		return m.config.DialFunc(ctx, network, address)
	}
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) (err error) {
		if found.server, err = identify(ctx, conn, ""); err != nil {
			return err
		}
		if !found.readOnly || m.usesStandbys {
			delete(found.skipped, found.address)
		}
		if found.readOnly {
			return ErrPostgresReadOnly
		}
		return nil
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil // the connections' own users report what is wrong
	}
	found.conn = conn
	return found
}

// hasOtherPrimary reports whether a URL that has led to a read-only session names a primary on another server. The session
// may be on the primary itself, if the URL sets default_transaction_read_only.
func (m *monitor) hasOtherPrimary(ctx context.Context, reached server) bool {
	if !hasSeveralHosts(m.config) {
		return false
	}
	found := m.find(ctx)
	if found != nil {
		Hangup(ctx, found.conn)
	}
	return found != nil && found.started != reached.started
}

// closeOthers closes the connections to any other server, and the logins that wait for a host which is not the primary.
func (m *monitor) closeOthers(current *primary) {
	m.mu.Lock()
	sockets := maps.Clone(m.sockets)
	m.mu.Unlock()
	var stale []*socket
	avoided := maps.Clone(current.skipped)
	for s, started := range sockets {
		if started != "" && started != current.started || started == "" && current.skipped[s.address] {
			stale = append(stale, s)
			// pgx sends a request to cancel to a broken connection's address, and its pool waits for the answer.
			avoided[s.address] = s.address != current.address
		}
	}
	m.avoid(avoided)
	for _, s := range stale {
		_ = s.Close() // its user sees the failure
	}
}

func (m *monitor) avoid(addresses map[string]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.avoided, m.avoidedUntil = addresses, time.Now().Add(avoidDuration)
}

// hasSeveralHosts reports whether a config names more than one host or port. Fallbacks may also hold the same host without TLS.
func hasSeveralHosts(config *pgconn.Config) bool {
	return slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port })
}

// Hangup closes a connection to PostgreSQL, also after ctx has ended.
func Hangup(ctx context.Context, conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever comes of it
}
