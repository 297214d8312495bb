package connection

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/core/connection/mysqlcatalog"
	"github.com/sluice/sluice/internal/core/statement"
)

// recheckAfter is how long a statement that has passed its checks runs without them. They take several round trips, and
// steps and endpoints run the same statement many times a second.
const recheckAfter = 5 * time.Second

// passed has the last check of each statement that has passed one.
type passed struct {
	mu     sync.Mutex
	checks map[string]passedCheck
}

type passedCheck struct {
	at time.Time
	// lasting says why a rollback may not undo the statement, and is empty where it does.
	lasting string
}

// unlessRecent runs a check unless it has passed within recheckAfter.
func (p *passed) unlessRecent(key string, check func() (lasting string, err error)) (lasting string, err error) {
	p.mu.Lock()
	last := p.checks[key]
	p.mu.Unlock()
	if time.Since(last.at) < recheckAfter {
		return last.lasting, nil
	}
	if lasting, err = check(); err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.checks, func(_ string, old passedCheck) bool { return time.Since(old.at) >= recheckAfter })
	p.checks[key] = passedCheck{time.Now(), lasting}
	return lasting, nil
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

// check refuses a step's or an endpoint's statement that the server would not run rightly. Of a step's statement that
// may run, it also says why a rollback may not undo it, if there is a reason.
func (m *mysqlSession) check(ctx context.Context, s statement.Statement) (lasting string, err error) {
	if m.checked {
		return "", nil
	}
	return m.database.passed.unlessRecent(fmt.Sprint(m.borrowed, " ", m.zone, " ", s.SQL), func() (lasting string, err error) {
		if m.borrowed {
			if lasting, err = m.checkRepeatable(ctx, s); err != nil {
				return "", err
			}
		}
		return lasting, m.checkZone(ctx, s)
	})
}

// checkRepeatable refuses a step's statement that may write to a table without transactions which it does not name. A
// member's statement that fails is tried again, and would repeat that write each time, out of its author's sight.
func (m *mysqlSession) checkRepeatable(ctx context.Context, s statement.Statement) (reason string, err error) {
	const remedy = ", where a retry would write again: convert that table with ALTER TABLE … ENGINE = InnoDB"
	catalog, err := mysqlcatalog.Open(ctx, m.conn)
	if err != nil {
		return "", mysqlFailure(err)
	}
	lasting, err := catalog.Lasting(ctx, s.SQL)
	if lasting.Indirect != "" {
		return "", refusal(s, lasting.Indirect+remedy)
	}
	if err != nil || lasting.Unknown == "" {
		return lasting.Reason(), mysqlFailure(err)
	}
	table, err := catalog.TableWithoutTransactions(ctx)
	if table != "" {
		return "", refusal(s, lasting.Unknown+", so it may write to "+table+", a table without transactions"+remedy+", or let Sluice see what the statement does")
	}
	return lasting.Reason(), mysqlFailure(err)
}

// cutOff is the error of a statement that a rollback may not undo, and whose session is gone, so that the server cannot
// be asked what has stayed. A retry that succeeded would hide that a part was written twice.
func cutOff(err error, lasting string) error {
	return &StatementError{Cause: Data, Err: fmt.Errorf(
		"the statement was cut off (%w), and it %s, so its writes may have stayed: check them before the next run repeats it", err, lasting)}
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
