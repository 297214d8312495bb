package connection

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/connection/mysqlcatalog"
	"github.com/sluice/sluice/internal/statement"
)

// recheckAfter is how long a statement that has passed its checks runs without them. They take several round trips, and
// steps and endpoints run the same statement many times a second.
const recheckAfter = 5 * time.Second

// passed has the time at which each statement last passed a check.
type passed struct {
	mu sync.Mutex
	at map[string]time.Time
}

// unlessRecent runs a check unless it has passed within recheckAfter.
func (p *passed) unlessRecent(key string, check func() error) error {
	p.mu.Lock()
	recent := time.Since(p.at[key]) < recheckAfter
	p.mu.Unlock()
	if recent {
		return nil
	}
	if err := check(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.at, func(_ string, at time.Time) bool { return time.Since(at) >= recheckAfter })
	p.at[key] = time.Now()
	return nil
}

// refusal is the error for a statement that the server would run, but not rightly.
func refusal(s statement.Statement, why string) error {
	subject := "the statement"
	if s.Line > 0 {
		subject = fmt.Sprint("line ", s.Line)
	}
	return &StatementError{Cause: Schema, Err: fmt.Errorf("%s %s", subject, why)}
}

// checkZone refuses statements whose result could be wrong because the session has only its zone's present offset.
func (m *mysqlSession) checkZone(ctx context.Context, statements ...statement.Statement) error {
	if m.thread.offset == nil || len(statements) == 0 || !mysqlcatalog.ChangesClocks(m.zone) {
		return nil
	}
	catalog, err := mysqlcatalog.Open(ctx, m.conn)
	if err != nil {
		return mysqlFailure(err)
	}
	for _, s := range statements {
		why, err := catalog.Conversion(ctx, s.SQL)
		if err != nil {
			return mysqlFailure(err)
		}
		if why != "" {
			return refusal(s, mysqlcatalog.NeedsZoneTables(why, m.zone))
		}
	}
	return nil
}

// check refuses a step's or an endpoint's statement that the server would not run rightly.
func (m *mysqlSession) check(ctx context.Context, s statement.Statement) error {
	if m.checked {
		return nil
	}
	return m.database.passed.unlessRecent(fmt.Sprint(m.borrowed, " ", m.zone, " ", s.SQL), func() error {
		if m.borrowed {
			if err := m.checkRepeatable(ctx, s); err != nil {
				return err
			}
		}
		return m.checkZone(ctx, s)
	})
}

// checkRepeatable refuses a step's statement that may write to a table without transactions which it does not name. A
// member's statement that fails is tried again, and would repeat that write each time, out of its author's sight.
func (m *mysqlSession) checkRepeatable(ctx context.Context, s statement.Statement) error {
	const remedy = ", where a retry would write again: convert that table with ALTER TABLE … ENGINE = InnoDB"
	catalog, err := mysqlcatalog.Open(ctx, m.conn)
	if err != nil {
		return mysqlFailure(err)
	}
	lasting, err := catalog.Lasting(ctx, s.SQL)
	if lasting.Indirect != "" {
		return refusal(s, lasting.Indirect+remedy)
	}
	if err != nil || lasting.Unknown == "" {
		return mysqlFailure(err)
	}
	table, err := catalog.TableWithoutTransactions(ctx)
	if table != "" {
		return refusal(s, lasting.Unknown+", so it may write to "+table+", a table without transactions"+remedy+", or let Sluice see what the statement does")
	}
	return mysqlFailure(err)
}

// LeftWrites reports whether the last statement of a session on MySQL has warned that a rollback left changes in place.
// A session that is lost cannot say.
func LeftWrites(ctx context.Context, session Session) (left bool) {
	m := session.(*mysqlSession) //nolint:forcetypeassert,errcheck // no other has the dialect
	_, _ = m.query(ctx, func() {}, statement.Statement{}, `show warnings`, nil, func(warning Row) error {
		left = left || string(warning.Cells[1]) == strconv.Itoa(incompleteRollback)
		return nil
	})
	return left
}

// FirstLasting returns the place of the first of a script's statements on MySQL that a rollback may not undo, and the
// reason. The reason is empty where there is none.
func FirstLasting(ctx context.Context, database Database, statements []statement.Statement) (place int, why string, err error) {
	m := database.(*mysqlDatabase) //nolint:forcetypeassert,errcheck // no other has the dialect
	session, err := m.open(ctx, m.single, time.UTC)
	if err != nil {
		return 0, "", err
	}
	defer session.End(ctx)
	catalog, err := mysqlcatalog.Open(ctx, session.conn)
	if err != nil {
		return 0, "", mysqlFailure(err)
	}
	for i, s := range statements {
		if s.Commits {
			return i, "may commit by itself on MySQL", nil
		}
		if lasting, err := catalog.Lasting(ctx, s.SQL); err != nil || lasting.Reason() != "" {
			return i, lasting.Reason(), mysqlFailure(err)
		}
	}
	return 0, "", nil
}
