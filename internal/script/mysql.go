package script

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/connection"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/statement"
)

// mysqlGuard checkpoints before the first thing that may commit. MySQL cannot say later what became of it, so from
// there on the script is never tried again.
type mysqlGuard struct{ *attempt }

const (
	lookFirst = "so it is not tried again: look what took effect before you start another run"
	// The warning that a rollback has left changes in place.
	incompleteRollback = "1196"
	// How long to wait for that. The server goes on rolling back without its client.
	undoTimeout = 5 * time.Second
)

func (g mysqlGuard) admit(ctx context.Context, statements []statement.Statement) error {
	lasting, err := g.tablesWithoutTransactions(ctx)
	if err != nil {
		return err
	}
	for i, s := range statements {
		why := "may commit by itself on MySQL"
		if at := slices.IndexFunc(s.Mentions, func(name string) bool { return lasting[name] }); at >= 0 {
			statements[i].Commits, why = true, "names "+s.Mentions[at]+", a table without transactions"
		}
		if g.DryRun && statements[i].Commits {
			return fault.Invalid.New("line %d %s, so the script can have no dry run; nothing was run", s.Line, why)
		}
	}
	return nil
}

// tablesWithoutTransactions are those of the Connection's database in which a write stays at once, such as MyISAM's.
func (g mysqlGuard) tablesWithoutTransactions(ctx context.Context) (map[string]bool, error) {
	session, err := g.database.Borrow(ctx, time.UTC)
	if err != nil {
		return nil, err
	}
	defer session.End(ctx)
	rows, err := connection.Ask(ctx, session, `
		select table_name from information_schema.tables
		where table_schema = database() and engine in (select engine from information_schema.engines where transactions <> 'YES')`)
	names := map[string]bool{}
	for _, row := range rows {
		names[strings.ToLower(row[0])] = true
	}
	return names, err
}

func (g mysqlGuard) committedBefore(context.Context) (bool, error) {
	switch {
	case g.Committing == nil:
		return false, nil
	case g.Committing.Line > 0:
		return false, fault.Conflict.New("an earlier attempt was cut off after it had reached line %d, from which MySQL may have committed a part, %s",
			g.Committing.Line, lookFirst)
	}
	return false, fault.Conflict.New("an earlier attempt was cut off at its commit, and MySQL cannot tell whether that went through, %s", lookFirst)
}

func (g mysqlGuard) before(ctx context.Context, s statement.Statement) error {
	if !s.Commits || g.Committing != nil {
		return nil
	}
	if err := g.note(ctx, s.Line); err != nil || ctx.Err() == nil {
		return err
	}
	// A checkpoint outside the window ends ctx. Nothing has been committed, so the script may start again later.
	g.Committing = nil
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.Lease)
	defer cancel()
	return cmp.Or(g.task.Checkpoint(detached, g.progress, nil), ctx.Err())
}

func (g mysqlGuard) prepare(ctx context.Context) error { return g.note(ctx, 0) }

func (g mysqlGuard) note(ctx context.Context, line int) error {
	if g.Committing != nil {
		return nil
	}
	g.Committing = &transaction{Line: line}
	return g.task.Checkpoint(ctx, g.progress, nil)
}

func (g mysqlGuard) undo(ctx context.Context) error {
	if g.Committing != nil {
		return fault.Conflict.New("from line %d on MySQL may have committed a part of the script, %s", g.Committing.Line, lookFirst)
	}
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	for _, sql := range []string{`show warnings`, `rollback`, `show warnings`} { // a deadlock has rolled back already
		warnings, _ := connection.Ask(ctx, g.session, sql) // a session that is lost is rolled back too
		if slices.ContainsFunc(warnings, func(warning []string) bool { return warning[1] == incompleteRollback }) {
			return fault.Conflict.New("what it wrote to tables without transactions, such as MyISAM's, could not be rolled back, %s", lookFirst)
		}
	}
	return nil
}

func (mysqlGuard) cutOff(err error) error {
	return fault.Conflict.New("%w; MySQL cannot tell whether that went through, %s", err, lookFirst)
}
