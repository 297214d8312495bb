package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/placeholder"
	"github.com/sluice/sluice/internal/core/statement"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/worker"
)

// commitGuard keeps a script from taking effect twice. There is one for each kind of server.
type commitGuard interface {
	// committedBefore reports whether an earlier attempt has committed the script. It fails if that cannot be known.
	committedBefore(ctx context.Context) (bool, error)
	// admit refuses statements that must not start, and sets Commits on one that only the server knows to be irreversible.
	admit(ctx context.Context, statements []statement.Statement) error
	// beforeStatement and beforeCommit write the checkpoint when it is due.
	beforeStatement(ctx context.Context, s statement.Statement) error
	beforeCommit(ctx context.Context) error
	// rollBack rolls the script back. If any effect remains or may remain, it returns an error that prevents a retry.
	rollBack(ctx context.Context) error
	// commitError returns the task's error for a commit that failed or got no response.
	commitError(err error) error
}

func (a *attempt) guardFor(dialect statement.Dialect) commitGuard {
	if dialect == statement.MySQL {
		return mysqlGuard{a}
	}
	return postgresGuard{a}
}

// pendingCommit identifies a transaction that may have committed on the script's server.
type pendingCommit struct {
	ID string `json:"id,omitempty"`
	// Server is the server's start time. After a crash, a server may reuse an id that never reached its disk.
	Server string `json:"server,omitempty"`
	// Line is, on MySQL, the line of the first statement that may commit, if one comes before the final COMMIT.
	Line int `json:"line,omitempty"`
}

func (a *attempt) commit(ctx context.Context) error {
	// All the work is done, so neither a shutdown nor the window's end should undo it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.Lease)
	defer cancel()
	if _, err := connection.Query(ctx, a.session, `commit`); err != nil {
		return a.guard.commitError(fmt.Errorf("commit: %w", err))
	}
	a.task.Log().InfoContext(ctx, "committed")
	return a.finish(ctx)
}

// postgresGuard checkpoints the transaction's id just before the commit. A later attempt asks the server whether that id committed.
type postgresGuard struct{ *attempt }

const serverStart = `extract(epoch from pg_catalog.pg_postmaster_start_time())`

func (postgresGuard) admit(context.Context, []statement.Statement) error         { return nil }
func (postgresGuard) beforeStatement(context.Context, statement.Statement) error { return nil }
func (postgresGuard) rollBack(context.Context) error                             { return nil } // the session's end does it
func (postgresGuard) commitError(err error) error                                { return connection.MarkPermanent(err) }

func (g postgresGuard) beforeCommit(ctx context.Context) error {
	found, err := connection.Query(ctx, g.session, `select pg_catalog.txid_current_if_assigned(), `+serverStart)
	if err != nil || found[0][0] == "" { // it has written nothing
		return err
	}
	// Deferred constraints are checked before the checkpoint. Each new checkpoint resets the task's retries, so a commit that always failed
	// would be retried for ever.
	if _, err := connection.Query(ctx, g.session, `set constraints all immediate`); err != nil {
		return connection.MarkPermanent(fmt.Errorf("%w; nothing was committed", err))
	}
	g.Committing = &pendingCommit{ID: found[0][0], Server: found[0][1]}
	return g.task.Checkpoint(ctx, g.progress, nil)
}

func (g postgresGuard) committedBefore(ctx context.Context) (bool, error) {
	if g.Committing == nil {
		return false, nil
	}
	if g.Committing.ID == "" { // the Connection was to MySQL then
		return false, errCommitUnknown
	}
	// This uses another session. In the script's own, an error would abort the transaction, and a query would fix its isolation level.
	session, err := g.database.Borrow(ctx, time.UTC)
	if err != nil {
		return false, err
	}
	defer session.End(ctx)
	id := connection.Arg{Value: placeholder.Value{Text: g.Committing.ID}}
	found, err := connection.Query(ctx, session, `select pg_catalog.txid_status($1), `+serverStart, id)
	if failure, ok := errors.AsType[*connection.StatementError](err); ok && failure.Code == pgerrcode.InvalidParameterValue {
		return false, nil // the id is in the server's future: a crash has lost it
	} else if err != nil {
		return false, err
	}
	// On Sluice's own server the checkpoint's commit has put the id on the disk.
	trusted := g.Connection == "" || found[0][1] == g.Committing.Server
	switch status := found[0][0]; {
	case status == "aborted":
		return false, nil
	case status == "in progress":
		g.task.Log().InfoContext(ctx, "waits for the transaction of an earlier attempt to end")
		return false, worker.Snooze(time.Second)
	case status == "committed" && trusted:
		return true, nil
	default:
		return false, errCommitUnknown
	}
}

var errCommitUnknown = fault.Conflict.New("an earlier attempt was cut off at its commit, and the server has since restarted or " +
	"forgotten it: look whether the script took effect and, if not, run it again")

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
	first, why, err := connection.FirstIrreversible(ctx, g.database, statements)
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
	left := connection.RollbackIncomplete(ctx, g.session)
	_, _ = connection.Query(ctx, g.session, `rollback`) // a session that is lost is rolled back too
	if left || connection.RollbackIncomplete(ctx, g.session) {
		return fault.Conflict.New("what it wrote to tables without transactions, such as MyISAM's, could not be rolled back, %s", noRetryAdvice)
	}
	return nil
}

func (mysqlGuard) commitError(err error) error {
	return fault.Conflict.New("%w; MySQL cannot tell whether that went through, %s", err, noRetryAdvice)
}
