package script

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
)

// mysqlGuard writes a checkpoint before the first statement that may commit. MySQL cannot tell later whether it did commit, so from that point
// the script is never retried.
type mysqlGuard struct{ *attempt }

const (
	noRetryAdvice = "so it is not tried again: look what took effect before you start another run"
	// rollbackTimeout bounds the wait for a rollback. The server goes on rolling back without its client.
	rollbackTimeout = 5 * time.Second
)

// admit marks only the first statement that may commit, since the script is not tried again from there on.
func (g mysqlGuard) admit(ctx context.Context, statements []statement.Statement) error {
	first, why, err := connection.FirstLasting(ctx, g.database, statements)
	if err != nil || why == "" {
		return err
	}
	if g.DryRun {
		return fault.Invalid.New("line %d %s, so the script can have no dry run; nothing was run. A rollback might not undo that line: "+
			"try the script on a copy of the database", statements[first].Line, why)
	}
	statements[first].Commits = true
	return nil
}

func (g mysqlGuard) committedBefore(context.Context) (bool, error) {
	switch {
	case g.Committing == nil:
		return false, nil
	case g.Committing.Line > 0:
		return false, fault.Conflict.New("an earlier attempt was cut off after it had reached line %d, from which MySQL may have committed a part, %s",
			g.Committing.Line, noRetryAdvice)
	}
	return false, fault.Conflict.New("an earlier attempt was cut off at its commit, and MySQL cannot tell whether that went through, %s", noRetryAdvice)
}

func (g mysqlGuard) beforeStatement(ctx context.Context, s statement.Statement) error {
	if !s.Commits || g.Committing != nil {
		return nil
	}
	if err := g.checkpoint(ctx, s.Line); err != nil || ctx.Err() == nil {
		return err
	}
	// A checkpoint outside the window ends ctx. Nothing has been committed, so the script may start again later.
	g.Committing = nil
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.Lease)
	defer cancel()
	return cmp.Or(g.task.Checkpoint(detached, g.progress, nil), ctx.Err())
}

func (g mysqlGuard) beforeCommit(ctx context.Context) error { return g.checkpoint(ctx, 0) }

func (g mysqlGuard) checkpoint(ctx context.Context, line int) error {
	if g.Committing != nil {
		return nil
	}
	g.Committing = &pendingCommit{Line: line}
	return g.task.Checkpoint(ctx, g.progress, nil)
}

func (g mysqlGuard) rollBack(ctx context.Context) error {
	if g.Committing != nil {
		return fault.Conflict.New("from line %d on MySQL may have committed a part of the script, %s", g.Committing.Line, noRetryAdvice)
	}
	ctx, cancel := context.WithTimeout(ctx, rollbackTimeout)
	defer cancel()
	// MySQL's warning reveals the writes that admit could not foresee. After a deadlock, the warning comes before the ROLLBACK.
	left := connection.LeftWrites(ctx, g.session)
	_, _ = connection.Ask(ctx, g.session, `rollback`) // a session that is lost is rolled back too
	if left || connection.LeftWrites(ctx, g.session) {
		return fault.Conflict.New("what it wrote to tables without transactions, such as MyISAM's, could not be rolled back, %s", noRetryAdvice)
	}
	return nil
}

func (mysqlGuard) commitError(err error) error {
	return fault.Conflict.New("%w; MySQL cannot tell whether that went through, %s", err, noRetryAdvice)
}
