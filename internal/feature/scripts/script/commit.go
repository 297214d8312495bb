package script

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/core/connection"
	"github.com/sluice/sluice/internal/core/statement"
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
	if _, err := connection.Ask(ctx, a.session, `commit`); err != nil {
		return a.guard.commitError(fmt.Errorf("commit: %w", err))
	}
	a.task.Log().InfoContext(ctx, "committed")
	return a.finish(ctx)
}
