package connection

import (
	"context"
	"slices"
	"sync"
	"time"
)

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
