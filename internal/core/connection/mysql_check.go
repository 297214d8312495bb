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

// recheckInterval is how long a statement that has passed its checks runs without them. They take several round trips, and
// steps and endpoints run the same statement many times a second.
const recheckInterval = 5 * time.Second

// checkCache remembers the statements that have passed their checks recently.
type checkCache struct {
	mu     sync.Mutex
	checks map[string]passedCheck
}

type passedCheck struct {
	at time.Time
	// irreversible says why a rollback may not undo the statement. It is empty if a rollback does.
	irreversible string
}

// unlessRecent runs a check unless it has passed within recheckInterval.
func (p *checkCache) unlessRecent(key string, check func() (irreversible string, err error)) (irreversible string, err error) {
	p.mu.Lock()
	last := p.checks[key]
	p.mu.Unlock()
	if time.Since(last.at) < recheckInterval {
		return last.irreversible, nil
	}
	if irreversible, err = check(); err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.checks, func(_ string, old passedCheck) bool { return time.Since(old.at) >= recheckInterval })
	p.checks[key] = passedCheck{time.Now(), irreversible}
	return irreversible, nil
}

// refusal returns the error for a statement that the server would run with a wrong result.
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
		return mysqlError(err)
	}
	for _, s := range statements {
		why, err := catalog.Conversion(ctx, s.SQL)
		if err != nil {
			return mysqlError(err)
		}
		if why != "" {
			return refusal(s, mysqlcatalog.NeedsZoneTables(why, m.zone))
		}
	}
	return nil
}

// check refuses a step's or an endpoint's statement that the server would run with a wrong result. For a step's statement, it also returns the
// reason, if any, why a rollback may not undo it.
func (m *mysqlSession) check(ctx context.Context, s statement.Statement) (irreversible string, err error) {
	if m.checked {
		return "", nil
	}
	return m.database.checks.unlessRecent(fmt.Sprint(m.borrowed, " ", m.zone, " ", s.SQL), func() (irreversible string, err error) {
		if m.borrowed {
			if irreversible, err = m.checkRepeatable(ctx, s); err != nil {
				return "", err
			}
		}
		return irreversible, m.checkZone(ctx, s)
	})
}

// checkRepeatable refuses a step's statement that may write indirectly to a table without transactions. A statement that fails is retried, and
// each retry would repeat a write that its author cannot see.
func (m *mysqlSession) checkRepeatable(ctx context.Context, s statement.Statement) (reason string, err error) {
	const remedy = ", where a retry would write again: convert that table with ALTER TABLE … ENGINE = InnoDB"
	catalog, err := mysqlcatalog.Open(ctx, m.conn)
	if err != nil {
		return "", mysqlError(err)
	}
	writes, err := catalog.Irreversible(ctx, s.SQL)
	if writes.Indirect != "" {
		return "", refusal(s, writes.Indirect+remedy)
	}
	if err != nil || writes.Unknown == "" {
		return writes.Reason(), mysqlError(err)
	}
	table, err := catalog.TableWithoutTransactions(ctx)
	if table != "" {
		return "", refusal(s, writes.Unknown+", so it may write to "+table+", a table without transactions"+remedy+", or let Sluice see what the statement does")
	}
	return writes.Reason(), mysqlError(err)
}

// interruptedError is the error of an irreversible statement whose session was lost, so that the server cannot be asked which writes remain.
// It is not transient, because a successful retry would hide that a part was written twice.
func interruptedError(err error, irreversible string) error {
	return &StatementError{Cause: Data, Err: fmt.Errorf(
		"the statement was cut off (%w), and it %s, so its writes may have stayed: check them before the next run repeats it", err, irreversible)}
}

// RollbackIncomplete reports whether the last statement of a MySQL session warned that a rollback left changes in place. It returns false for
// a lost session.
func RollbackIncomplete(ctx context.Context, session Session) (left bool) {
	m := session.(*mysqlSession) //nolint:forcetypeassert,errcheck // no other has the dialect
	_, _ = m.query(ctx, func() {}, statement.Statement{}, `show warnings`, nil, func(warning Row) error {
		left = left || string(warning.Cells[1]) == strconv.Itoa(incompleteRollback)
		return nil
	})
	return left
}

// FirstIrreversible returns the index of a MySQL script's first statement that a rollback may not undo, and the reason. The reason is empty if
// there is no such statement.
func FirstIrreversible(ctx context.Context, database Database, statements []statement.Statement) (index int, why string, err error) {
	m := database.(*mysqlDatabase) //nolint:forcetypeassert,errcheck // no other has the dialect
	session, err := m.open(ctx, m.unpooled, time.UTC)
	if err != nil {
		return 0, "", err
	}
	defer session.End(ctx)
	catalog, err := mysqlcatalog.Open(ctx, session.conn)
	if err != nil {
		return 0, "", mysqlError(err)
	}
	for i, s := range statements {
		if s.Commits {
			return i, "may commit by itself on MySQL", nil
		}
		if writes, err := catalog.Irreversible(ctx, s.SQL); err != nil || writes.Reason() != "" {
			return i, writes.Reason(), mysqlError(err)
		}
	}
	return 0, "", nil
}
